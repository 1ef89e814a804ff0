"""Where the annotation of a variable would change the program, or is not wanted."""

from __future__ import annotations

import re

from truestub.annotate.guards.comments import TYPE_COMMENT
from truestub.emit.sections import leading_imports
from truestub.index.hierarchy import Hierarchy
from truestub.index.layout import Origin
from truestub.index.resolve import full_name
from truestub.index.scopes import Binding, Class, Module
from truestub.index.syntax import callee_of, dotted
from truestub.model.codes import Reason
from truestub.project.source import last_line

_HARMLESS = {"typing.final", "functools.total_ordering", "abc.ABCMeta"}
_MAKE_FIELDS = ("enum.Enum", "typing.NamedTuple", "torch.nn.modules.module.Module")
_READS = (
    rb"(?:dataclass|define|attrs?(?:\.s)?|frozen|hints|annotations)(?:\([^()]*\))?\(\s*%s\b"
    rb"|%s\.__annotations__"
)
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
        return Reason("class-field", f"`{reader}` may take an annotation here for a field")
    return None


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
    return None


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
    name = re.escape(cls.name.encode())
    texts = (index.survey.texts[each] for each in index.survey.files_with(cls.name.encode()))
    is_read = any(re.search(_READS % (name, name), each) for each in texts)
    own = cls.module.source.segment(cls.node)
    return cls.name if is_read or b"__annotations__" in own or b"type_hints" in own else None
