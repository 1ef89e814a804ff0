"""Find the inputs of an expression about which pyrefly would be confidently wrong.

On untyped code a checker types a variable by its first value, follows one platform's branch, and
lets `max(unknown, 1)` be an int. The scratch copy hides such inputs, which makes them unknown.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.index.resolve import definitions, full_name
from truestub.index.scopes import Binding, Class, Function, Scope
from truestub.index.syntax import Comprehension, dotted, own_nodes
from truestub.model.types import ANY, ClassOf, TypeVariable, alternatives, first_unknown, walk

_PLATFORM_WORDS = (b"platform", b"version_info", b"os.name", b"TYPE_CHECKING")


def doubtful_inputs(evaluator: Evaluator, function: Function, node: ast.expr) -> set[ast.expr]:
    doubts: set[ast.expr] = set()
    seen: set[Binding] = set()
    pending: list[tuple[Scope, ast.AST]] = [(function, node)]
    for scope, part in pending:
        if isinstance(part, ast.JoinedStr | ast.Constant | ast.expr_context):
            continue
        if isinstance(part, Comprehension):
            evaluator.own(scope, part)  # Tells its targets from the function's variables.
        elif isinstance(part, ast.Call):
            if _hides_unknown_argument(evaluator, scope, part) or _may_make_other(
                evaluator, scope, part
            ):
                doubts.add(part.func)
        elif isinstance(part, ast.Name | ast.Attribute) and isinstance(part.ctx, ast.Load):
            slot = evaluator.variables.slot(scope, part)
            is_doubtful = slot and evaluator.variables.is_doubtful(slot)
            if is_doubtful or evaluator.calls.may_be_rebound(scope, part):
                doubts.add(part)
                continue
            for write in slot.writes if slot and isinstance(slot.home, Function) else ():
                if write not in seen and not evaluator.signatures.declares(write):
                    seen.add(write)
                    pending += ((write.scope, source) for source in sources(write))
        pending += ((scope, child) for child in ast.iter_child_nodes(part))
    return doubts


def sources(write: Binding) -> list[ast.expr]:
    """The expressions from which a statement takes the value that it binds."""
    match write.node:
        case ast.Assign(value=value) | ast.AugAssign(value=value) | ast.NamedExpr(value=value):
            return [value]
        case ast.For(iter=value) | ast.AsyncFor(iter=value) | ast.Match(subject=value):
            return [value]
        case ast.With(items) | ast.AsyncWith(items):
            return [item.context_expr for item in items]
    return []


def platform_tests(function: Function) -> Iterator[ast.expr]:
    """The tests that would let pyrefly drop a branch which runs elsewhere."""
    if not any(word in function.text for word in _PLATFORM_WORDS):
        return
    for node in own_nodes(function.node.body):
        if isinstance(node, ast.If | ast.IfExp):
            for part in ast.walk(node.test):
                name = dotted(part) or ""
                is_test = name.endswith(
                    ("sys.platform", "version_info", "os.name", "TYPE_CHECKING")
                )
                if is_test and isinstance(part, ast.expr):
                    yield part


def _may_make_other(evaluator: Evaluator, scope: Scope, call: ast.Call) -> bool:
    if full_name(evaluator.calls.symbol(scope, call.func)) == "asyncio.tasks.gather":
        return True  # Its stub promises a tuple, and it gives a list.
    callee = evaluator.own(scope, call.func)
    return isinstance(callee, ClassOf) and not evaluator.calls.makes_instance(callee.instance)


def _hides_unknown_argument(evaluator: Evaluator, scope: Scope, call: ast.Call) -> bool:
    """Whether a type variable could be solved from one argument while another is unknown."""
    if len(call.args) + len(call.keywords) < 2:
        return False
    symbol = evaluator.calls.symbol(scope, call.func)
    if isinstance(symbol, Function):
        declared = filter(None, map(evaluator.annotations.returns, definitions(symbol)))
        parts = (part for each in declared for part in walk(each))
        is_generic = any(isinstance(part, TypeVariable) for part in parts)
    else:
        is_generic = isinstance(symbol, Class) and bool(evaluator.hierarchy.header(symbol).params)
    if not is_generic:
        return False
    args = [arg.value if isinstance(arg, ast.Starred) else arg for arg in call.args]
    args += (each.value for each in call.keywords if each.arg not in ("key", "reverse", "strict"))
    types = [evaluator.type_of(scope, arg) for arg in args if not isinstance(arg, ast.Lambda)]
    return any(first_unknown(each) or ANY in alternatives(each) for each in types)
