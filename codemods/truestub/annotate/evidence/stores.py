"""A parameter that is stored as it is in a declared attribute has the type of that."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.annotate.usage.callees import is_telling
from truestub.index.scopes import Kind
from truestub.model.evidence import Evidence


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    for node in subject.uses.stored if not subject.uses.assigned else ():
        target = node.target if isinstance(node, ast.AnnAssign) else node.targets[0]
        if not isinstance(target, ast.Attribute):
            continue
        slot = evaluator.variables.slot(subject.function, target)
        if slot and (declaration := slot.declaration) and declaration.annotation:
            type_ = evaluator.annotations.read(declaration.scope, declaration.annotation)
            if declaration.kind is not Kind.PARAMETER and is_telling(type_, subject.function):
                yield subject.at_most(
                    evaluator.joins.detached(type_), f"it is stored in `{slot.name}`"
                )
