"""What the source cannot tell: compilers, the standard library, and packages not installed."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import translate
from functools import cache

# They compile a function's source or its annotations.
COMPILERS = (
    *("cython.*", "Cython.Shadow.*", "numba.*", "taichi.*", "warp.*", "triton.*jit"),
    *("torch.fx*.symbolic_trace", "torch.fx*.Tracer*.trace"),
)
# The same, and given a class they do so for each of its methods.
TYPE_CHECKERS = ("beartype.*", "typeguard.*", "jaxtyping.*")
# It reads them through a proxy's `__getattribute__`.
BY_PROXY = ("injector.inject",)

# The next three only count where the package is not installed.
READERS = (
    *("torch.*custom_op", "torch.*triton_op", "torch.*infer_schema", "torch.*_custom_op*"),
    *("fastapi.*", "litestar.*", "ninja.*", "typer.*", "pydantic.*", "strawberry.*"),
    *("mcp.*", "fastmcp.*", "plum.*", "multimethod.*", "injector.*", "sqlalchemy.*declared_attr*"),
)
COMMAND_LINES = (
    *("argh.*", "jsonargparse.*", "fire.*", "defopt.*", "tyro.*", "cyclopts.*", "clize.*"),
    *("plac.*", "simple_parsing.*"),
)
HARMLESS = (
    *("pytest.*", "_pytest.*", "pytest_asyncio.*", "mock.*", "parameterized.*", "freezegun.*"),
    *("click.*", "flask.*", "django.*", "attr.*", "attrs.*", "six.*", "tenacity.*"),
    *("torch.no_grad", "torch.enable_grad", "torch.inference_mode"),
)
# Methods that mean a reader, on an object of which nothing else is known.
REGISTERS = frozenset({"add_api_route", "add_api_websocket_route", "api_route", "add_tool"})

# What the standard library's functions give for a function.
HINTS = frozenset(
    {"typing.get_type_hints", "typing.get_annotations", "inspect.get_annotations"}
    | {"annotationlib.get_annotations", "annotationlib.call_annotate_function"}
)
SIGNATURES = frozenset(
    {"inspect.signature", "inspect.getfullargspec", "inspect.Signature.from_callable"}
)
# And for a class, an instance or a module.
ALL_MEMBERS = frozenset({"builtins.vars", "inspect.getmembers", "inspect.getmembers_static"})
ONE_MEMBER = frozenset({"builtins.getattr", "inspect.getattr_static"})
# Their result holds or wraps an argument. Classes such as `dict` are named by their last part.
CARRIERS = {
    *("list", "tuple", "set", "frozenset", "dict", "OrderedDict", "deque", "sorted", "reversed"),
    *("enumerate", "zip", "iter", "next", "filter", "chain", "from_iterable", "islice", "copy"),
    *("deepcopy", "cast", "unwrap", "getmro", "MappingProxyType", "MethodType", "staticmethod"),
    *("classmethod", "property", "cached_property", "abstractmethod", "cache", "lru_cache"),
    *("partial", "partialmethod", "contextmanager", "asynccontextmanager", "dataclass", "final"),
}
# Methods of containers and signatures: those that give back a part, and those that take one in.
GETTERS = {"get", "items", "values", "pop", "popleft", "popitem", "setdefault", "copy", "replace"}
PUTTERS = {"append", "appendleft", "add", "extend", "insert", "update", "setdefault", "put"}
# The methods of these take functions all the time, and never read them.
PLAIN_CLASSES = (
    *("dict", "list", "set", "str", "collections.deque", "logging.Logger", "re.Pattern"),
    *("concurrent.futures.Executor", "concurrent.futures.Future", "asyncio.AbstractEventLoop"),
    *("unittest.TestCase", "contextlib.ExitStack", "argparse.ArgumentParser", "queue.Queue"),
    "multiprocessing.pool.Pool",
)

_READING = (b"__annotat", b"get_type_hints", b"get_annotations", b"signature(", b".annotation")


def may_read(text: bytes) -> bool:
    """Whether the text has a word for getting at annotations."""
    return any(each in text for each in _READING)


def matches(names: Iterable[str], patterns: tuple[str, ...]) -> bool:
    return bool(patterns) and any(map(_any_of(patterns).match, names))


@cache
def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)))
