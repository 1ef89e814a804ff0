"""Name a container by what is asked of it: `Iterable`, `Sequence` or `Mapping`."""

from __future__ import annotations

from collections.abc import Sequence

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.usage.needs import Needs
from truestub.index.layout import Origin
from truestub.model.types import NEVER, FixedTuple, Instance, Type, is_instance_of, union

_COLLECTION = {"__iter__", "__len__", "__contains__"}
_SEQUENCE = {*_COLLECTION, "__getitem__", "__reversed__", "index", "count"}
_MAPPING = {*_COLLECTION, "__getitem__", "get", "items", "keys", "values"}
_MUTABLE_MAPPING = {*_MAPPING, "__setitem__", "__delitem__", "pop", "setdefault", "update", "clear"}


def by_interface(
    evaluator: Evaluator, samples: Sequence[Type], needs: Needs, is_private: bool
) -> list[Type]:
    """A private function keeps the one class that it is given, as its author would."""
    view, instance = evaluator.argument_as, evaluator.annotations.instance
    containers = [each for each in samples if _is_container(evaluator, each)]
    mappings = [each for each in containers if view(each, "typing.Mapping")]
    others = [each for each in containers if each not in mappings]
    found = [each for each in samples if each not in containers]
    is_told = bool(needs.members) and not needs.escapes and not is_private
    if needs.members and needs.members <= _COLLECTION and others:
        others, mappings = containers, []
    for each in mappings:
        key, value = (view(each, "typing.Mapping", number) or NEVER for number in (0, 1))
        key = instance("str") if key is NEVER and needs.has_text_keys else key
        is_dict = is_instance_of(each, "dict")
        if needs.members <= _MAPPING and (is_told or not view(each, "typing.MutableMapping")):
            found.append(instance("typing.Mapping", key, value))
        elif not is_dict and needs.members <= _MUTABLE_MAPPING:
            found.append(instance("typing.MutableMapping", key, value))
        else:
            found.append(instance("dict", key, value) if is_dict else each)
    kinds = {evaluator.hierarchy.class_of(each) for each in others}
    # A tuple that is only gone through is a list as much as anything.
    is_listed = bool(needs.passes) and not needs.is_unpacked and not is_private
    is_listed &= needs.is_type_tested or all(c and c.name == "tuple" for c in kinds)
    name = _interface(evaluator, others, needs) if is_told or len(kinds) > 1 or is_listed else None
    if name:
        return [*found, instance(name, union(view(e, "typing.Iterable") or NEVER for e in others))]
    return [*found, *(_opened(evaluator, each, needs) for each in others)]


def _interface(evaluator: Evaluator, samples: Sequence[Type], needs: Needs) -> str | None:
    def are(name: str) -> bool:
        return all(evaluator.argument_as(each, name) for each in samples)

    if not samples or all(_is_record(each) for each in samples):
        return None
    is_once = needs.passes == 1 and not needs.is_stored and not needs.is_truth_tested
    if needs.members <= {"__iter__"} and (is_once or not are("typing.Sequence")):
        return "typing.Iterable"
    if needs.members <= _SEQUENCE and are("typing.Sequence"):
        return "typing.Sequence"
    return (
        "typing.Collection" if needs.members <= _COLLECTION and are("typing.Collection") else None
    )


def _opened(evaluator: Evaluator, sample: Type, needs: Needs) -> Type:
    """A tuple of like items may have any length, unless it is taken apart."""
    if isinstance(sample, FixedTuple) and not _is_record(sample) and not needs.is_unpacked:
        if "__getitem__" not in needs.members and (needs.members or len(sample.items) < 2):
            return evaluator.annotations.instance("tuple", union(sample.items))
    return sample


def _is_record(sample: Type) -> bool:
    return isinstance(sample, FixedTuple) and len({*sample.items}) > 1


def _is_container(evaluator: Evaluator, sample: Type) -> bool:
    cls = evaluator.hierarchy.class_of(sample)
    if not isinstance(sample, Instance | FixedTuple) or not cls or cls.name.endswith("IO"):
        return False
    if cls.module.origin is not Origin.STDLIB or is_instance_of(
        sample, "str", "bytes", "bytearray"
    ):
        return False
    return evaluator.item_of(sample) is not None or sample == FixedTuple(())
