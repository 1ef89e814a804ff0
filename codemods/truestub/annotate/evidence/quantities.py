"""A duration or another measure may be a fraction, though its default is a whole number."""

from __future__ import annotations

import re
from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.model.evidence import Evidence
from truestub.model.types import is_instance_of

_MEASURE = re.compile(
    r"(?i)(?:^|_)(?:timeout|delay|interval|duration|seconds|secs|wait|sleep|pause|backoff|jitter"
    r"|ttl|deadline|elapsed|latency|cooldown|grace|period|retry_after|time|timestamp"
    r"|rate|ratio|tolerance|angle|radius|probability"
    r")(?:_s)?$"
)
_COUNT = re.compile(r"(?i)^(?:n|num|nb)_")


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    if subject.uses.is_index or not (subject.default and is_instance_of(subject.default, "int")):
        return
    if _MEASURE.search(subject.name) and not _COUNT.match(subject.name):
        reason = "its default is a number, and its name that of a measure"
        yield subject.at_least(evaluator.annotations.instance("float"), reason)
