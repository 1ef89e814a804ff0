"""Code that imports `refdist as dist` finds the names and parameters of `torch.distributed`."""

import inspect
import types

import pytest
import torch
import torch.distributed as c10d

import refdist as dist
from refdist.parallel import ColumnParallelLinear

REASONS = {
    "torch has deprecated it": "all_gather_coalesced all_reduce_coalesced gather_into_tensor "
    "reduce_op",
    "it is for writing or calling torch's C++ backends": "AllToAllOptions "
    "AllreduceCoalescedOptions AllreduceOptions BarrierOptions BroadcastOptions GatherOptions "
    "ReduceOptions ReduceScatterOptions ScatterOptions get_backend_impl supports_complex",
    "refdist has its own in `refdist.backends`": "Backend ProcessGroupGloo ProcessGroupNCCL "
    "ProcessGroupNCCL2 ProcessGroupNCCLLazy",
    "it is about torch's own registry of backends and groups": "BackendConfig GroupName "
    "default_pg_timeout get_default_backend_for_device get_pg_count",
    "it is part of DDP or DTensor, which run through `register_torch_backend`": "Reducer Logger "
    "BuiltinCommHookType GradBucket DeviceMesh init_device_mesh",
    "refdist raises its own errors": "DistBackendError DistNetworkError DistStoreError "
    "QueueEmptyError",
    "it controls torch's debugging, and refdist's checks are always on": "DebugLevel breakpoint "
    "get_debug_level record_comm set_debug_level set_debug_level_from_env",
    "`init_process_group` uses torch's own": "register_rendezvous_handler rendezvous",
    "a group's timeout is fixed when it is made": "set_timeout",
    "it needs NCCL's own fault tolerance": "shrink_group",
    "torch imports it for itself": "RankType log timedelta",
}
LEFT_OUT = {name for names in REASONS.values() for name in names.split()}
PUBLIC = {name: value for name, value in vars(c10d).items() if name[0] != "_"}
THEIRS = {n: v for n, v in PUBLIC.items() if not issubclass(type(v), types.ModuleType)}


def test_each_name_is_there_or_has_a_reason():
    assert THEIRS.keys() - LEFT_OUT - set(dist.__all__) == set()
    assert LEFT_OUT.isdisjoint(dist.__all__)


def test_each_function_has_torchs_parameters_in_their_order():
    shared = [n for n in dist.__all__ if type(THEIRS.get(n)) is types.FunctionType] + ["P2POp"]
    assert len(shared) > 45
    for name in shared:
        own, theirs = (list(inspect.signature(getattr(m, name)).parameters) for m in (dist, c10d))
        wanted = [each for each in theirs if each not in ("_ranks", "enable_reconfigure")]
        assert own[: len(wanted)] == wanted, name


def test_before_there_is_a_group(monkeypatch):
    assert dist.is_available() and not dist.is_initialized()
    assert dist.group.WORLD is dist.GroupMember.WORLD is None
    found = [dist.is_backend_available(each) for each in ("shm", "cpu:gloo", "xccl", "cuda:gloo")]
    assert found == [True, True, False, False]
    monkeypatch.delenv("LOCAL_RANK", raising=False)
    assert dist.get_node_local_rank(3) == 3
    with pytest.raises(dist.SetupError, match="LOCAL_RANK"):
        dist.get_node_local_rank()


@pytest.mark.ranks(4)
def test_subgroups_and_torchs_groups_in_a_layer():
    rank, (own, groups) = dist.get_rank(), dist.new_subgroups(2)
    assert own is groups[rank // 2] and dist.get_backend_config(own) == "cpu:shm"
    assert groups[1 - rank // 2] == dist.GroupMember.NON_GROUP_MEMBER
    assert (dist.new_subgroups_by_enumeration([[3], [0, 1]])[0] is None) == (rank == 2)
    torch.manual_seed(0)
    linear, x = torch.nn.Linear(3, 4), torch.randn(2, 3)
    mesh = c10d.init_device_mesh("cpu", (2, 2))
    for group in (mesh.get_group(0), c10d.new_group(backend="gloo")):
        layer = ColumnParallelLinear.from_linear(linear, group=group)
        torch.testing.assert_close(layer(x), linear(x))
