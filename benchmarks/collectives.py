"""float32 collectives on refdist's shared memory, beside Gloo and MPICH in the same processes.

mpiexec starts the ranks, each with one thread. The libraries take turns, and a figure is the median
over the turns of the slowest rank's mean. A size is that of the whole tensor, gathered or not.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZES = {"4 B": 4, "4 KiB": 2**12, "256 KiB": 2**18, "4 MiB": 2**22, "64 MiB": 2**26}
TURNS, SECONDS = 7, 0.06


def contenders(name, size, gloo):
    import torch
    import torch.distributed as c10d
    from mpi4py import MPI

    import refdist

    comm = MPI.COMM_WORLD
    part = torch.zeros(max(1, size // 4 // comm.size))
    is_split = name in ("all_gather", "reduce_scatter")
    whole = torch.zeros(len(part) * comm.size if is_split else size // 4)
    whole_array, part_array = whole.numpy(), part.numpy()
    own, theirs, arguments, mpi = {
        "all_reduce": (
            "all_reduce",
            "all_reduce",
            (whole,),
            (comm.Allreduce, MPI.IN_PLACE, whole_array),
        ),
        "all_gather": (
            "all_gather_into_tensor",
            "all_gather_single",
            (whole, part),
            (comm.Allgather, part_array, whole_array),
        ),
        "reduce_scatter": (
            "reduce_scatter_tensor",
            "reduce_scatter_single",
            (part, whole),
            (comm.Reduce_scatter_block, whole_array, part_array),
        ),
        "broadcast": ("broadcast", "broadcast", (whole, 0), (comm.Bcast, whole_array, 0)),
    }[name]
    through_torch = getattr(c10d, theirs)
    return {
        "refdist": (getattr(refdist, own), arguments, {}),
        "via torch": (through_torch, arguments, {}),
        "Gloo": (through_torch, arguments, {"group": gloo}),
        "MPICH": (mpi[0], mpi[1:], {}),
    }


def measure(folder, names):
    import torch
    import torch.distributed as c10d
    from mpi4py import MPI

    import refdist

    comm = MPI.COMM_WORLD
    torch.set_num_threads(1)
    place = {
        "store": c10d.FileStore(f"{folder}/store", -1),
        "rank": comm.rank,
        "world_size": comm.size,
    }
    refdist.init_process_group("shm", **place)
    refdist.register_torch_backend()
    c10d.init_process_group("refdist", **place)
    gloo = c10d.new_group(backend="gloo")

    def seconds(call, count):
        function, args, kwargs = call
        refdist.barrier()
        began = time.perf_counter()
        for _ in range(count):
            function(*args, **kwargs)
        taken = torch.tensor((time.perf_counter() - began) / count)
        refdist.all_reduce(taken, refdist.ReduceOp.MAX)
        return taken.item()

    results = {name: {} for name in names}
    for name in names:
        for label, size in SIZES.items():
            calls = contenders(name, size, gloo)
            first = {key: min(seconds(call, 2) for _ in range(2)) for key, call in calls.items()}
            counts = {key: max(2, int(SECONDS / each)) for key, each in first.items()}
            turns = [{key: seconds(calls[key], counts[key]) for key in calls} for _ in range(TURNS)]
            results[name][label] = {key: statistics.median(t[key] for t in turns) for key in calls}
    if comm.rank == 0:
        Path(folder, "results").write_text(json.dumps(results))
    c10d.destroy_process_group()


def run(ranks, names):
    with tempfile.TemporaryDirectory() as folder:
        command = ["mpiexec", "-n", str(ranks), sys.executable, __file__, "--as-rank", folder]
        environment = {
            **os.environ,
            "GLOO_SOCKET_IFNAME": "lo",
            "UCX_TLS": "self,sm",
            "FI_PROVIDER": "shm",
        }
        subprocess.run([*command, "--only", *names], check=True, env=environment)
        return json.loads(Path(folder, "results").read_text())


def show(title, rows):
    def line(label, cell):
        print(f"| {label} | {' | '.join(cell(row) for row in rows.values())} |")

    print(f"\n| {title} | {' | '.join(rows)} |\n|---|{'--:|' * len(rows)}")
    for key in next(iter(rows.values())):
        line(
            f"{key}, µs", lambda row, key=key: f"{row[key] * 1e6:,.{1 if row[key] < 1e-4 else 0}f}"
        )
    for peer, own in (("Gloo", "refdist"), ("MPICH", "refdist"), ("Gloo", "via torch")):
        line(f"{peer} / {own}", lambda row, peer=peer, own=own: f"{row[peer] / row[own]:.2f}")


def plot(by_ranks, path):
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(1, len(by_ranks), figsize=(9, 3.4), sharey=True, squeeze=False)
    for panel, (ranks, rows) in zip(panels[0], by_ranks.items(), strict=True):
        for key in next(iter(rows.values())):
            panel.semilogy(list(rows), [row[key] * 1e6 for row in rows.values()], "o-", label=key)
        panel.set_title(f"float32 all_reduce, {ranks} ranks on {os.cpu_count()} cores")
        panel.grid(alpha=0.3)
    panels[0][0].set_ylabel("microseconds")
    panels[0][0].legend()
    figure.savefig(path, bbox_inches="tight", dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    everything = ["all_reduce", "all_gather", "reduce_scatter", "broadcast"]
    parser.add_argument("--only", nargs="+", choices=everything, default=everything)
    parser.add_argument("--ranks", nargs="+", type=int, default=[2, 4])
    parser.add_argument("--plot", help="a picture to draw of all_reduce")
    parser.add_argument("--as-rank", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_rank:
        measure(options.as_rank, options.only)
    else:
        found = {ranks: run(ranks, options.only) for ranks in options.ranks}
        for ranks, results in found.items():
            for name, rows in results.items():
                show(f"{name}, {ranks} ranks", rows)
        if options.plot:
            plot({ranks: results["all_reduce"] for ranks, results in found.items()}, options.plot)
