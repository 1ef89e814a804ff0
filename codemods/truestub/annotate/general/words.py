"""Compare the names of variables with those of classes."""

from __future__ import annotations

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
# Names that say nothing of a type.
ANY_VALUE = {
    *("value", "val", "obj", "item", "data", "other", "default", "arg", "key", "result", "rv"),
    *("el", "elem", "element", "const", "init", *"abkovxy"),
}
ANY_COLLECTION = {
    *("seq", "seqs", "sequence", "iterable", "items", "keys", "values", "d", "dct", "mapping"),
    *("args", "arguments", "kwargs", "locals", "globals", "vars", "context", "options"),
    *("settings", "src", "root", "state"),
}
_NO_MEANING = {"base", "abstract"}


@lru_cache(maxsize=1 << 15)
def words(name: str) -> tuple[str, ...]:
    return tuple(each.lower() for each in _WORD.findall(name))


def initial(name: str) -> str:
    """A name has the same one as whatever it is named after."""
    return next((each[0] for each in words(name)[::-1] if each not in _NO_MEANING), "")


def is_named_after(name: str, title: str) -> bool:
    """As `outer_frame` is after `Frame`, `loader` after `BaseLoader`, `ctx` after `Context`."""
    own, other = words(name), [each for each in words(title) if each not in _NO_MEANING]
    pairs = zip(own[::-1], other[::-1], strict=False)
    return bool(own and other) and all(_abbreviates(*each) for each in pairs)


def is_exactly(name: str, title: str) -> bool:
    return is_named_after(name, title) and len(words(name)) >= len(words(title))


def _abbreviates(short: str, word: str) -> bool:
    if len(short) < 3 or short[0] != word[0]:
        return short == word
    is_consonants = not set(short[1:]) & set("aeiou") and set(short) <= set(word)
    return word.startswith(short) or is_consonants
