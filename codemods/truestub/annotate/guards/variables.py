"""Where the annotation of a variable would change the program, or is not wanted."""

from __future__ import annotations

import ast
import re

from truestub.annotate.guards.comments import TYPE_COMMENT
from truestub.annotate.guards.readers.files import passes
from truestub.emit.assignments import Assignment
from truestub.emit.prefaces import hidden_in
from truestub.emit.sections import leading_imports
from truestub.index.hierarchy import Hierarchy
from truestub.index.layout import Origin
from truestub.index.resolve import Index, full_name
from truestub.index.scopes import Binding, Class, Function, Module
from truestub.index.syntax import callee_of, dotted
from truestub.model.codes import Reason
from truestub.project.source import last_line

_HARMLESS = {"typing.final", "functools.total_ordering", "abc.ABCMeta"}
_MAKE_FIELDS = ("enum.Enum", "typing.NamedTuple", "torch.nn.modules.module.Module")
_FIELD_DECORATOR = re.compile(r"dataclass|\b(?:attrs?|define|frozen|mutable)\b")
_READS_NAMESPACE = re.compile(rb"__annotations__|__(?:module|qualname)__['\"]")
_HARMLESS_USE = re.compile(
    rb"\s*(?:class [^*]*$|except\b|raise\b)|.*\b(?:super|issubclass|raises)\("
)
_ANNOTATION = re.compile(rb"\w: [\w.\[\], |]*$")
_OPT_OUT = re.compile(rb"#\s*truestub:\s*skip\b")
_COMPILED = re.compile(rb"(?m)^(?:import|from) +cython\b|^#\s*cython:")


def objection(hierarchy: Hierarchy, write: Binding) -> Reason | None:
    scope, module = write.scope, write.scope.module
    source = module.source
    text = source.data[source.start(write.node) : source.line_start(last_line(write.node) + 1)]
    if TYPE_COMMENT.search(text):
        return Reason("type-comment", "a type comment already gives its type")
    if _OPT_OUT.search(text):
        return Reason("opted-out", "a comment opts out")
    if _COMPILED.search(source.data):
        return Reason("runtime-annotations", "Cython compiles it, and enforces its annotations")
    if any(each.lineno >= write.node.lineno for each in leading_imports(module)):
        return Reason("unnameable", "it stands above the file's imports")
    if isinstance(scope, Module) and b"__annotations__" in source.data:
        return Reason("runtime-annotations", "the module may read its own annotations")
    if isinstance(scope, Class) and (reader := _field_maker(hierarchy, scope)):
        return Reason("class-field", f"by way of `{reader}`, an annotation here may make a field")
    return None


def placed(
    hierarchy: Hierarchy, write: Binding, place: Assignment, may_hide: bool
) -> Assignment | Reason:
    """With `may_hide`, what the program must not see is declared for the checker alone."""
    reason, cls = objection(hierarchy, write), write.scope
    if reason and reason.code == "class-field" and may_hide and isinstance(cls, Class):
        return hidden_in(cls, place.name) if can_hide(hierarchy, cls) else reason
    return reason or place


def can_hide(hierarchy: Hierarchy, cls: Class) -> bool:
    """Even under `TYPE_CHECKING`, an annotation gives a class an empty `__annotations__`."""
    if has_fields(hierarchy, cls):
        return False
    if any(each.annotation for writes in cls.names.bindings.values() for each in writes):
        return True
    makers: list[Class | Function] = []
    for each in hierarchy.mro(cls):
        makers.append(each)
        for node in (*each.node.decorator_list, *(word.value for word in each.node.keywords)):
            found = hierarchy.index.resolve(each.parent, callee_of(node))
            makers += hierarchy.mro(found) if isinstance(found, Class) else ()
            makers += [found] if isinstance(found, Function) else ()
    own = (each for each in makers if each.module.origin is not Origin.STDLIB)
    return not any(_READS_NAMESPACE.search(e.module.source.segment(e.node)) for e in own)


def has_fields(hierarchy: Hierarchy, cls: Class) -> bool:
    """Whether a checker too takes the variables of the class for its fields or members."""
    if any(_FIELD_DECORATOR.search(dotted(callee_of(e)) or "") for e in cls.node.decorator_list):
        return True
    bases = (ast.unparse(base) for each in hierarchy.mro(cls) for base in each.node.bases)
    foreign = (each for each in hierarchy.mro(cls) if each.module.origin is not Origin.STDLIB)
    return (
        hierarchy.header(cls).is_protocol
        or hierarchy.derives_from(cls, "enum.Enum")
        or any(each.endswith(("NamedTuple", "TypedDict", "BaseModel")) for each in bases)
        or any(b"@dataclass_transform" in each.module.source.data for each in foreign)
    )


def _field_maker(hierarchy: Hierarchy, cls: Class) -> str | None:
    """Some frameworks collect annotations from every base, so subclasses count too."""
    index, family = hierarchy.index, [cls]
    for subclass in index.survey.descendants(cls.name):
        if not isinstance(module := index.load_file(subclass.path), Module):
            return subclass.path.name
        scopes = module.scopes_mentioning(subclass.name.decode(errors="replace"), b"class ")
        family += (e for e in scopes if isinstance(e, Class) and hierarchy.is_subclass(e, cls))
    for each in dict.fromkeys(base for member in family for base in hierarchy.mro(member)):
        if found := _marks(hierarchy, each):
            return found
    return next((each.name for each in family if _is_handed_on(index, each)), None)


def _marks(hierarchy: Hierarchy, cls: Class) -> str | None:
    index, header = hierarchy.index, hierarchy.header(cls)
    if cls.fullname in _MAKE_FIELDS:
        return cls.name
    if cls.module.origin is Origin.STDLIB:
        return None
    if header.has_unknown_base or header.is_protocol or "__init_subclass__" in cls.names.bindings:
        return cls.name
    for node in (*cls.node.decorator_list, *(each.value for each in cls.node.keywords)):
        if full_name(index.resolve(cls.parent, callee_of(node))) not in _HARMLESS:
            return dotted(callee_of(node)) or cls.name
    own = cls.module.source.segment(cls.node)
    return cls.name if b"__annotations__" in own or b"type_hints" in own else None


def _is_handed_on(index: Index, cls: Class) -> bool:
    """Whoever gets the class as a value may make a model of it, or derive one from it."""
    for path in index.survey.files_with(cls.name.encode()):
        text = index.survey.texts[path]
        for end in passes(text, cls.name, called=False):
            line = text[text.rfind(b"\n", 0, end) + 1 : end]
            if not _HARMLESS_USE.match(line) and not _ANNOTATION.search(line):
                return True
    return False
