"""A reference runtime for collectives on torch tensors, with the names of `torch.distributed`.

Names are imported when first used, so that importing this package does not import torch.
"""

import importlib
import importlib.util

_HOMES = {
    name: module
    for module, names in {
        "_api": "all_gather all_gather_into_tensor all_reduce all_to_all all_to_all_single barrier "
        "broadcast gather irecv isend recv reduce reduce_scatter reduce_scatter_tensor scatter "
        "send",
        "_decorators": "wrap_decorator",
        "_errors": "DeadlockError DistError DistTimeoutError MismatchError RankFailedError "
        "RankLostError SetupError",
        "_group": "ProcessGroup",
        "_reduce_op": "ReduceOp",
        "_spawn": "spawn",
        "_torch._register": "register_torch_backend",
        "_work": "Work",
        "_world": "destroy_process_group get_backend get_global_rank get_group_rank "
        "get_process_group_ranks get_rank get_world_size group init_process_group is_initialized "
        "new_group split_group",
    }.items()
    for name in names.split()
}
__all__ = sorted(_HOMES)  # pyright: ignore[reportUnsupportedDunderAll]


def __getattr__(name: str) -> object:
    if name not in _HOMES and name not in ("backends", "parallel"):
        raise AttributeError(f"module 'refdist' has no attribute {name!r}")
    if importlib.util.find_spec("torch") is None:
        raise ModuleNotFoundError("refdist needs torch; install `truestub[torch]`", name="torch")
    module = importlib.import_module(f".{_HOMES.get(name, name)}", __name__)
    globals()[name] = value = getattr(module, name) if name in _HOMES else module
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
