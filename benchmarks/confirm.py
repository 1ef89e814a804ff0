"""Try 40 findings on PyTorch's c10d stub, drawn at random, against the module itself.

Each trial was written for the finding that it names, and uses no docstring. It is true if the
runtime does what the finding says, and the stub does not.
"""

import json
import random
import subprocess
from datetime import timedelta

import torch
import torch._C._distributed_c10d as c10d
import torch.distributed as dist

from stubs import C10D, CHECK

dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
group, store, x = dist.group.WORLD, dist.HashStore(), torch.ones(1)
gloo = group._get_backend(torch.device("cpu"))
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
buckets = []


def keep(_, bucket):
    buckets.append(bucket)
    return dist.all_reduce(bucket.buffer(), async_op=True).get_future().then(lambda f: f.value()[0])


model.register_comm_hook(None, keep)
model(x).backward()
reducer, [bucket] = model.reducer, buckets
control = c10d._StoreCollectives(store, 0, 1)
second = timedelta(seconds=1)


def binds(function, *args, **kwargs):
    """Whether pybind11 accepts the arguments, whatever the C++ code makes of them."""
    try:
        function(*args, **kwargs)
    except TypeError as error:
        return "incompatible" not in str(error)
    except (RuntimeError, ValueError):
        pass
    return True


def positional(function, **kwargs):
    return not binds(function, **kwargs) and binds(function, *kwargs.values())


def renamed(function, old, new, value, *args, **kwargs):
    refused = not binds(function, *args, **{old: value}, **kwargs)
    return refused and binds(function, *args, **{new: value}, **kwargs)


def refuses_none(function, options, *args):
    return not binds(function, *args, opts=None) and binds(function, *args, opts=options)


def read_only(owner, name):
    try:
        setattr(owner, name, getattr(owner, name))
    except AttributeError:
        return hasattr(owner, name)
    return False


scattering = c10d.ReduceScatterOptions()
coalesced = group.reduce_scatter_tensor_coalesced
# fmt: off
TRIALS = {
    "Backend.alltoall_base missing-from-stub": lambda: gloo.alltoall_base(x, x, [], []).wait(),
    "Backend.get_error not-at-runtime": lambda: not hasattr(c10d.Backend, "get_error"),
    "Backend.options not-at-runtime": lambda: not hasattr(c10d.Backend, "options"),
    "Backend.scatter missing-from-stub": lambda: gloo.scatter([x], [[x]]).wait(),
    "Backend.send missing-from-stub": lambda: binds(gloo.send, [], 0, 0),
    "FileStore.__init__ parameter-name": lambda: renamed(
        c10d.FileStore, "path", "file_name", "/dev/null/none", world_size=1),
    "GradBucket.set_buffer parameter-name": lambda: renamed(
        bucket.set_buffer, "tensor", "buffer", bucket.buffer()),
    "ProcessGroup._reduce_scatter_base parameter-type": lambda: refuses_none(
        group._reduce_scatter_base, scattering, x, x),
    "ProcessGroup._set_group_name parameter-kind": lambda: positional(
        group._set_group_name, name=group.group_name),
    "ProcessGroup.alltoall parameter-name": lambda: renamed(
        group.alltoall, "input_tensor", "input_tensors", [x], [x]),
    "ProcessGroup.alltoall_base parameter-name": lambda: renamed(
        group.alltoall_base, "input_tensor", "input", x, x, output_split_sizes=[],
        input_split_sizes=[]),
    "ProcessGroup.reduce_scatter parameter-name": lambda: renamed(
        group.reduce_scatter, "output_tensors", "output", x, input=[x]),
    "ProcessGroup.reduce_scatter_single_coalesced parameter-name": lambda: renamed(
        group.reduce_scatter_single_coalesced, "outputTensors", "outputs", [x], inputs=[x]),
    "ProcessGroup.reduce_scatter_tensor_coalesced default-value": lambda: refuses_none(
        coalesced, scattering, [x], [x]),
    "ProcessGroup.reduce_scatter_tensor_coalesced parameter-name": lambda: renamed(
        coalesced, "inputTensors", "inputs", [x], [x]),
    "ProcessGroup.unbox parameter-kind": lambda: positional(group.unbox, obj=group.boxed()),
    "ProcessGroupUCC not-at-runtime": lambda: not hasattr(c10d, "ProcessGroupUCC"),
    "ProcessGroupXCCL not-at-runtime": lambda: not hasattr(c10d, "ProcessGroupXCCL"),
    "ReduceOp.RedOpType.MIN missing-from-stub": lambda: int(c10d.ReduceOp.RedOpType.MIN) == 3,
    "ReduceOp.__init__ parameter-kind": lambda: positional(c10d.ReduceOp, op=c10d.ReduceOp.SUM),
    "Reducer._run_comm_hook parameter-kind": lambda: positional(
        reducer._run_comm_hook, bucket=bucket),
    "Reducer.prepare_for_backward missing-overload": lambda: binds(reducer.prepare_for_backward, x),
    "Reducer.set_logger parameter-kind": lambda: positional(
        reducer.set_logger, logger=model.logger),
    "Store.delete_key parameter-kind": lambda: positional(store.delete_key, key="k"),
    "Store.has_extended_api missing-from-stub": store.has_extended_api,
    "Store.multi_set missing-from-stub": lambda: store.multi_set(["a"], ["b"]) or store.get("a"),
    "Store.timeout missing-from-stub": lambda: isinstance(store.timeout, timedelta),
    "Store.wait parameter-kind": lambda: positional(store.wait, keys=[]),
    "Work.get_future_result missing-from-stub": lambda: binds(group.barrier().get_future_result),
    "WorkResult missing-from-stub": lambda: int(c10d.WorkResult.SUCCESS) == 0,
    "_ControlCollectives.barrier parameter-optional": lambda: binds(control.barrier, "a", second),
    "_ControlCollectives.barrier parameter-name": lambda: renamed(
        control.barrier, "blocking", "block", True, "b", second),
    "_ControlCollectives.broadcast_recv parameter-optional": lambda: binds(
        control.broadcast_recv, "a"),
    "_ControlCollectives.gather_send parameter-optional": lambda: binds(
        control.gather_send, "c", "data"),
    "_ControlCollectives.scatter_send return-type": lambda: (
        control.scatter_send("d", ["data"], second) == b"data"),
    "_ProcessGroupWrapper.wrapped_pg read-only": lambda: read_only(
        c10d._ProcessGroupWrapper(gloo, gloo), "wrapped_pg"),
    "_broadcast_coalesced parameter-optional": lambda: binds(
        c10d._broadcast_coalesced, group, [x], 1024),
    "_nvshmemx_cumodule_init not-at-runtime": lambda: not hasattr(c10d, "_nvshmemx_cumodule_init"),
    "_test_python_store parameter-kind": lambda: positional(
        c10d._test_python_store, store=dist.HashStore()),
}
# fmt: on


def main():
    found = json.loads(subprocess.run([*CHECK, C10D], capture_output=True).stdout)["findings"]
    found.sort(key=lambda each: (each["symbol"], each["code"], each["message"]))
    confirmed = 0
    for each in random.Random(0).sample(found, 40):
        key = f"{each['symbol'].removeprefix(f'{C10D}.')} {each['code']}"
        if key in TRIALS and TRIALS[key]():
            confirmed += 1
        else:
            print(f"{'refuted' if key in TRIALS else 'no trial'}: {key}")
    print(f"confirmed {confirmed} of 40")


if __name__ == "__main__":
    main()
