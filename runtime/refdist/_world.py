"""The default group, the groups made from it, and the ranks in them."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import ParamSpec, TypeVar

import torch
import torch.distributed as c10d
from torch._C._distributed_c10d import PrefixStore, Store

from . import _arguments as check
from . import _startup
from ._backend import Backend
from ._decorators import wrap_decorator
from ._errors import DistError
from ._group import Outside, ProcessGroup

P = ParamSpec("P")
Result = TypeVar("Result")
_ADVICE = "call refdist.init_process_group first"


@dataclass
class _World:
    default: ProcessGroup
    store: Store | None
    timeout: float
    groups: list[ProcessGroup] = field(default_factory=list)


_world: _World | None = None


def _current() -> _World:
    if _world is None:
        raise DistError(f"there is no default group; {_ADVICE}")
    return _world


@wrap_decorator
def _needs_default_group(function: Callable[P, Result]) -> Callable[P, Result]:
    def guarded(*args: P.args, **kwargs: P.kwargs) -> Result:
        if _world is None:
            raise DistError(f"{function.__name__} needs the default group; {_ADVICE}")
        return function(*args, **kwargs)

    return guarded


def _forget() -> None:
    global _world
    _world = None


os.register_at_fork(after_in_child=_forget)


def resolve(group: ProcessGroup | None) -> ProcessGroup:
    if group is None:
        return (_world or _current()).default
    if not isinstance(group, ProcessGroup):
        hint = "; make one with ProcessGroup(backend)" if isinstance(group, Backend) else ""
        raise TypeError(f"`group` must be a refdist.ProcessGroup, not {group!r}{hint}")
    return group


class _Groups:
    @property
    def WORLD(self) -> ProcessGroup:
        """The default group."""
        return _current().default


group = _Groups()


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: timedelta | float | None = None,
    world_size: int = -1,
    rank: int = -1,
    store: Store | None = None,
    group_name: str = "",
    pg_options: c10d.ProcessGroupNCCL.Options | None = None,
    device_id: torch.device | int | None = None,
) -> None:
    """Make the default group, on "shm" unless `backend` names another.

    The ranks meet through `store`, at `init_method`, or by torchrun's environment variables.
    With "mpi" they are those that mpiexec started. As in torch, `group_name` has no effect.
    """
    global _world
    if _world is not None:
        raise DistError("the default group exists already; call destroy_process_group first")
    names, limit = _startup.backend_names(backend or "shm", pg_options), check.seconds(timeout)
    backends = []
    if "mpi" in names:
        backends.append(_startup.create("mpi", None, rank, world_size, limit, None))
        if rank not in (-1, backends[0].rank()) or world_size not in (-1, backends[0].size()):
            raise ValueError(
                f"`rank` and `world_size` are {rank} and {world_size}, but MPI says "
                f"{backends[0].rank()} and {backends[0].size()}; start the program with mpiexec"
            )
        rank, world_size = backends[0].rank(), backends[0].size()
    if names != ["mpi"] or init_method or store is not None:
        store, rank, world_size = _startup.rendezvous(init_method, store, rank, world_size, limit)
    others = (name for name in names if name != "mpi")
    backends += (_startup.create(n, store, rank, world_size, limit, pg_options) for n in others)
    default = ProcessGroup(*map(_startup.checked_on_request, backends))
    _connect(default, device_id)
    _world = _World(default, store, limit)


def _connect(group: ProcessGroup, device_id: torch.device | int | None) -> None:
    if device_id is not None:
        device = torch.device("cuda", device_id) if isinstance(device_id, int) else device_id
        group.get_backend(device).eager_connect_single_device(device)


def destroy_process_group(group: ProcessGroup | None = None) -> None:
    """Leave a group once this rank's calls on it have ended. With no group, leave them all."""
    leaving = [resolve(group)]
    if _world and leaving[0] is _world.default:
        leaving += _world.groups
        _forget()
    elif _world and group in _world.groups:
        _world.groups.remove(leaving[0])
    with contextlib.ExitStack() as stack:
        for each in leaving:
            stack.callback(each._shutdown)


def is_initialized() -> bool:
    return _world is not None


@_needs_default_group
def new_group(
    ranks: Iterable[int] | None = None,
    timeout: timedelta | float | None = None,
    backend: str | None = None,
    pg_options: c10d.ProcessGroupNCCL.Options | None = None,
    use_local_synchronization: bool = False,
    group_desc: str | None = None,
    device_id: torch.device | int | None = None,
    sort_ranks: bool = True,
) -> ProcessGroup:
    """A group of these ranks. On any other rank, its `rank()` is -1 and its calls do nothing.

    Only the members wait for each other, whatever `use_local_synchronization` says.
    """
    world = _current()
    size = world.default.size()
    members = check.distinct_ranks(range(size) if ranks is None else ranks, "ranks", size)
    members = tuple(sorted(members)) if sort_ranks else members
    if world.default.rank() not in members:
        return Outside(members)
    made = _subgroup(world.default, members, timeout, backend, pg_options)
    _connect(made, device_id)
    return made


def split_group(
    parent_pg: ProcessGroup | None = None,
    split_ranks: Sequence[Sequence[int]] | None = None,
    timeout: timedelta | float | None = None,
    pg_options: c10d.ProcessGroupNCCL.Options | None = None,
    group_desc: str | None = None,
    backend: str | None = None,
) -> ProcessGroup | None:
    """Divide a group by lists of its own ranks. Gives this rank's part, or None if it has none."""
    parent = resolve(parent_pg)
    if not split_ranks:
        raise ValueError("`split_ranks` must hold one or more lists of ranks")
    size = len(parent._ranks)
    parts = [check.distinct_ranks(p, f"split_ranks[{i}]", size) for i, p in enumerate(split_ranks)]
    check.distinct_ranks([rank for part in parts for rank in part], "split_ranks", size)
    own = next((part for part in parts if parent.rank() in part), None)
    return _subgroup(parent, own, timeout, backend, pg_options) if own else None


def _subgroup(
    parent: ProcessGroup,
    members: tuple[int, ...],
    timeout: timedelta | float | None,
    backend: str | None,
    options: object,
) -> ProcessGroup:
    if backend is None and options is None:
        made = parent._split(members, timeout)
    else:
        have = {each.name(): each for each in parent._backends.values()}
        made = ProcessGroup(
            *(
                have[name].split(members, timeout)
                if name in have and not (name == "nccl" and options)
                else _fresh(name, parent, members, timeout, options)
                for name in _startup.backend_names(backend or ",".join(have), options)
            )
        )
    if _world:
        _world.groups.append(made)
    return made


def _fresh(
    name: str,
    parent: ProcessGroup,
    members: tuple[int, ...],
    timeout: timedelta | float | None,
    options: object,
) -> Backend:
    """A backend of another kind than the parent's, through the store of the default group."""
    if name == "mpi":
        raise ValueError('`backend` can be "mpi" only for a part of an mpi group')
    world, ranks = _current(), tuple(parent._ranks[each] for each in members)
    store = world.store and PrefixStore(f"{name}/{ranks}", world.store)
    limit = check.seconds(timeout, world.timeout)
    made = _startup.create(name, store, members.index(parent.rank()), len(ranks), limit, options)
    made._rename(ranks)
    return _startup.checked_on_request(made)


def get_rank(group: ProcessGroup | None = None) -> int:
    """This rank within the group, or -1 if it is not a member."""
    return resolve(group).rank()


def get_world_size(group: ProcessGroup | None = None) -> int:
    """The number of ranks in the group, or -1 if this one is not a member."""
    return resolve(group).size()


def get_backend(group: ProcessGroup | None = None) -> str:
    """The name of the group's backend, or with several, a text such as "cpu:gloo,cuda:nccl"."""
    backends = resolve(group)._backends or {"cpu": resolve(group).get_backend()}
    names = (f"{kind}:" * (len(backends) > 1) + each.name() for kind, each in backends.items())
    return ",".join(names)


def get_process_group_ranks(group: ProcessGroup | None) -> list[int]:
    """The members' ranks in the default group."""
    return list(resolve(group)._ranks)


def get_global_rank(group: ProcessGroup, group_rank: int) -> int:
    ranks = resolve(group)._ranks
    return ranks[check.rank_in(group_rank, "group_rank", len(ranks))]


def get_group_rank(group: ProcessGroup, global_rank: int) -> int:
    return place_of(resolve(group), global_rank, "global_rank")


def place_of(group: ProcessGroup, global_rank: int, name: str) -> int:
    if (rank := check.integer(global_rank, name)) not in group._ranks:
        raise ValueError(f"`{name}` is {rank}, but the group has the ranks {list(group._ranks)}")
    return group._ranks.index(rank)
