"""The stable codes that say why a site was annotated or skipped, and what a check found."""

from __future__ import annotations

from typing import NamedTuple

EDIT_CODES = {
    "no-value": "no path returns a value",
    "returned-values": "every returned value has a known type",
    "never-returns": "every path raises, exits or loops",
    "generator": "a generator with known items",
    "convention": "Python fixes the type of this special method",
    "inherited": "the type of the method that it overrides",
    "overrides": "a type that admits its overrides",
    "default-value": "the type of its default value",
    "passed-on": "the type of the parameter that it is passed to",
    "used-as": "the type of what the body uses it as",
    "callers": "the types that its callers pass",
    "decorator": "a decorator that hands on its arguments",
    "documented": "the type that its docstring gives",
    "traced": "the types that were seen while it ran",
    "callback": "what the API that it is handed to passes",
    "typed-dict": "a dict, or `**kwargs`, with known keys",
    "assigned-values": "every value of the variable has a known type",
    "known-callers": "the types that the calls in sight pass",
    "named-after": "the class that it is named after and used as",
    "namesakes": "the type of other parameters of that name",
    "from-comment": "copied from a type comment",
    "from-stub": "copied from a stub",
}
SKIP_CODES = {
    "unknown-value": "one of its values has no known type",
    "unknown-flow": "a context manager may swallow an error",
    "placeholder": "abstract, Protocol or empty body",
    "overload": "overloads decide the type",
    "override-unknown": "an override has no known type",
    "override-conflict": "the body does not fit the overridden method",
    "too-complex": "the type is too big to read",
    "unnameable": "the type has no usable name here",
    "runtime-annotations": "annotations are read at run time",
    "unknown-decorator": "a decorator cannot be inspected",
    "torchscript": "TorchScript may compile it",
    "type-comment": "a type comment gives the signature",
    "opted-out": "a comment opts out",
    "no-evidence": "nothing says what the parameter is",
    "conflicting-evidence": "its uses or callers allow more",
    "class-field": "an annotation may make it a field",
    "stub-conflict": "the stub and the source disagree",
    "checker-error": "withdrawn: it brings a new error",
    "needs-variable": "withdrawn: a variable needs an annotation",
}
GUESSES = ("known-callers", "named-after", "namesakes")
NEEDS_NONE = "inferred"  # A variable that a checker gets right. It is never reported.
ALWAYS_LISTED = ("stub-conflict", "checker-error", "needs-variable")
# These leave the exit code alone, unless the user asks for them.
WARNING_CODES = (
    *("missing-final", "missing-abstract", "missing-deprecated"),
    *("wrong-metaclass", "exists-at-runtime"),
)
FINDING_CODES = (
    *("wrong-base", "missing-base", "invented-base", "false-enum", "inherited-class"),
    *("not-at-runtime", "missing-from-stub", "all-mismatch", "no-stub", "wrong-value"),
    *("wrong-kind", "read-only", "missing-setter", "async-mismatch", "no-constructor"),
    *("parameter-name", "parameter-order", "parameter-kind", "parameter-optional"),
    *("missing-parameter", "extra-parameter", "default-value"),
    *("extra-overload", "missing-overload"),
    *("parameter-type", "return-type", "attribute-type"),
    *("default-type", "base-arguments", "dataclass-option", "hashability", "required-key"),
    *("observed-argument", "observed-result"),
    *WARNING_CODES,
    "stale-baseline",
)


class Reason(NamedTuple):
    code: str
    message: str
