"""A body that tests the type of a parameter takes more than one type."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.annotate.usage.callees import receivers
from truestub.annotate.usage.uses import uses_in
from truestub.model.evidence import Evidence


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    if subject.uses.is_type_tested:
        yield subject.against("the body tests its type, so it may be something else too")
    owner = subject.function.owner
    for node in subject.uses.stored if owner else ():
        holder = ast.unparse(node.target if isinstance(node, ast.AnnAssign) else node.targets[0])
        if owner and f"isinstance({holder},".encode() in owner.module.source.segment(owner.node):
            yield subject.against(f"its class tests the type of `{holder}`")
    for target, twin in receivers(evaluator, subject.function, subject.name):
        if not twin.annotation and uses_in(target.function)[twin.arg].tested_classes:
            yield subject.against(f"`{target.function.qualname}` tests its type")
