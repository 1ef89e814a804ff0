"""Ranks that disagree, wait for each other, or go away."""

import concurrent.futures
import os
import re
import signal
import sys
import threading
import time

import pytest
import torch

import refdist as dist
from refdist import ReduceOp
from refdist.backends import ProcessGroupWrapper

checked = pytest.mark.parametrize("kind", ["shm", "wrapped gloo"])
x = torch.ones(6)
MISMATCHES = {
    "collective": lambda odd, y, g: dist.broadcast(y, 0, g) if odd else dist.all_reduce(y, group=g),
    "barrier": lambda odd, y, g: dist.barrier(g) if odd else dist.all_reduce(y, group=g),
    "size": lambda odd, y, g: dist.all_reduce(y[odd:], group=g),
    "large size": lambda odd, y, g: dist.all_reduce(y.repeat(50_000 + odd), group=g),
    "small and large": lambda odd, y, g: dist.all_reduce(y.repeat(10**5) if odd else y, group=g),
    "shape": lambda odd, y, g: dist.all_reduce(y.view(2 + odd, -1), group=g),
    "dtype": lambda odd, y, g: dist.all_reduce(y.view(torch.int32) if odd else y, group=g),
    "op": lambda odd, y, g: dist.all_reduce(y, ReduceOp.MAX if odd else ReduceOp.SUM, g),
    "root": lambda odd, y, g: dist.broadcast(y, odd, g),
    "reduce's root": lambda odd, y, g: dist.reduce(y, odd, group=g),
    "gathered shape": lambda odd, y, g: dist.all_gather(list(y.view(3, 2)), x[: 2 - odd], g),
    "splits": lambda odd, y, g: dist.all_to_all_single(y, x, None, [1, 2, 3] if odd else None, g),
    "in the background": lambda odd, y, g: dist.all_reduce(y[odd:], group=g, async_op=True).wait(),
}


def group_of(kind, ranks=None, timeout=None):
    if kind == "shm":
        return dist.new_group(ranks, timeout)
    gloo = dist.new_group(ranks, timeout, "gloo")
    return dist.ProcessGroup(ProcessGroupWrapper(gloo.get_backend())) if gloo.rank() >= 0 else gloo


def pass_round(group=None):
    rank, size = dist.get_rank(), dist.get_world_size()
    if rank:
        dist.recv(x, rank - 1, group)
    dist.send(x, (rank + 1) % size, group)
    if not rank:
        dist.recv(x, size - 1, group)
    dist.all_reduce(torch.zeros(6), group=group)
    dist.barrier(group)


def calls_in(error):
    """By rank: the name of the call, and its line in this file."""
    pattern = rf"rank (\d): (\w+)\(.*\) at {re.escape(__file__)}:(\d+)"
    return {int(rank): (name, int(line)) for rank, name, line in re.findall(pattern, str(error))}


@checked
@pytest.mark.ranks(3)
def test_each_mismatch_is_raised_everywhere_with_nothing_written(kind):
    group, rank = group_of(kind), dist.get_rank()
    for call in [*MISMATCHES.values()] * 2:  # The second time, each call finds its plan.
        y = x + rank
        with pytest.raises(dist.MismatchError) as caught:
            call(int(rank == 1), y, group)
        lines = {rank: line for rank, (_, line) in calls_in(caught.value).items()}
        assert lines == dict.fromkeys(range(3), call.__code__.co_firstlineno)
        assert y.equal(x + rank)
        dist.all_reduce(y, group=group)
        assert y.equal(x * 6)


@pytest.mark.ranks(2)
def test_the_text_of_a_mismatch():
    with pytest.raises(dist.MismatchError) as caught:
        dist.all_reduce(torch.ones(2, 3), ReduceOp.MAX if dist.get_rank() else ReduceOp.SUM)
    site = f"{__file__}:{sys._getframe().f_lineno - 1}"
    assert str(caught.value) == (
        "the ranks disagree on a collective:\n"
        f"  rank 0: all_reduce(tensor=float32[2, 3], op=SUM) at {site}\n"
        f"  rank 1: all_reduce(tensor=float32[2, 3], op=MAX) at {site}"
    )


@checked
@pytest.mark.ranks(2)
def test_a_message_of_another_shape_is_refused_at_both_ends(kind):
    group, y = group_of(kind), torch.zeros(2, 3)
    for _ in range(2):
        with pytest.raises(dist.MismatchError) as caught:
            dist.send(x, 1, group) if dist.get_rank() == 0 else dist.recv(y, None, group)
        assert [name for name, _ in calls_in(caught.value).values()] == ["send", "recv"]
        assert not y.any()
    dist.send(x, 1, group) if dist.get_rank() == 0 else dist.recv(y.view(6), 0, group)
    assert y.sum() == 6 * dist.get_rank()


DEADLOCKS = {
    "all send": lambda r, a, b: dist.send(x, (r + 1) % 3, a),
    "all receive from anyone": lambda r, a, b: dist.recv(x, None, a),
    "tags differ": lambda r, a, b: dist.send(x, 0, a, 1) if r else dist.recv(x, None, a, 2),
    "groups in another order": lambda r, a, b: dist.barrier(a if r else b),
    "collective and message": lambda r, a, b: dist.barrier(a) if r else dist.recv(x, 1, b),
    "background": lambda r, a, b: dist.barrier(a if r else b, async_op=True).wait(),
    "background messages": lambda r, a, b: dist.irecv(x, (r + 1) % 3, a).wait(),
}


@checked
@pytest.mark.parametrize("name", DEADLOCKS)
@pytest.mark.ranks(3, timeout=60)
def test_a_deadlock_is_raised_everywhere(kind, name):
    groups = group_of(kind), group_of(kind)
    for group in groups:  # So some of the calls have a plan already.
        pass_round(group)
    with pytest.raises(dist.DeadlockError) as caught:
        DEADLOCKS[name](dist.get_rank(), *groups)
    lines = {rank: line for rank, (_, line) in calls_in(caught.value).items()}
    assert lines == dict.fromkeys(range(3), DEADLOCKS[name].__code__.co_firstlineno)


@pytest.mark.ranks(3, timeout=60)
def test_a_deadlock_of_some_ranks_needs_no_help_from_the_rest(tmp_path):
    with concurrent.futures.ThreadPoolExecutor() as idle_pool:
        idle_pool.submit(int).result()
        if dist.get_rank() < 2:
            with pytest.raises(dist.DeadlockError):
                dist.recv(x, 1 - dist.get_rank())
            (tmp_path / "seen").touch()
    while not (tmp_path / "seen").exists():
        time.sleep(0.01)


@pytest.mark.ranks(2, timeout=60)
def test_ranks_that_name_different_members_for_a_group():
    with pytest.raises(dist.DeadlockError, match=r"new_group\(ranks=\[1, 0\]\)"):
        dist.new_group([dist.get_rank(), 1 - dist.get_rank()], sort_ranks=False)


@pytest.mark.parametrize("daemon", [False, True])
@pytest.mark.ranks(2, timeout=60)
def test_a_thread_that_has_yet_to_send_is_no_deadlock(daemon):
    def later():
        time.sleep(0.8)
        dist.send(x, 1 - dist.get_rank())

    thread = threading.Thread(target=later, daemon=daemon)
    thread.start()
    dist.recv(y := torch.zeros(6), 1 - dist.get_rank())
    thread.join()
    assert y.equal(x)


@pytest.mark.ranks(3, timeout=60)
def test_groups_in_another_order_are_fine_in_the_background():
    groups, tensors = [dist.new_group(), dist.new_group()], [x.clone(), x * 2]
    order = (0, 1) if dist.get_rank() else (1, 0)
    time.sleep(0.8 * (dist.get_rank() == 2))  # And a slow rank is waited for.
    works = [dist.all_reduce(tensors[i], group=groups[i], async_op=True) for i in order]
    assert all(each.wait() for each in works)
    assert [each[0] for each in tensors] == [3, 6]


@pytest.mark.parametrize("how", ["exits", "killed", "destroyed"])
def test_a_lost_rank_is_named_on_every_other(how, plain_ranks):
    """Rank 0 waits only for rank 1, which with rank 2 waits for the lost one."""
    outputs = plain_ranks(4, f"""
        group = dist.new_group([1, 2, 3])
        dist.barrier()
        if rank == 3:
            if {how == "killed"}: os.kill(os.getpid(), 9)
            if {how == "destroyed"}: dist.destroy_process_group(); time.sleep(2)
            sys.exit()
        try:
            dist.barrier(group) if rank else dist.recv(torch.ones(1), 1)
        except dist.RankLostError as error:
            print(error)
            time.sleep(1)
    """)  # fmt: skip
    for rank, text in enumerate(outputs[:3]):
        assert re.match(r"rank 3 (has left|\(process \d+\) has exited)", text), text
        assert re.search(rf"rank {rank}: \w+\(.*\) at .*program.py:\d+", text), text


@pytest.mark.ranks(2, timeout=60)
def test_what_a_rank_sent_before_it_left_still_arrives():
    if dist.get_rank():
        dist.isend(torch.ones(10**6), 0)  # Leaving the group waits for it.
    else:
        time.sleep(0.3)
        dist.recv(y := torch.zeros(10**6), 1)
        assert y.all()
        with pytest.raises(dist.RankLostError):
            dist.recv(y)


@pytest.mark.parametrize("kind", ["shm", "wrapped gloo", "gloo"])
@pytest.mark.ranks(2, timeout=60)
def test_a_timeout_ends_the_group(kind):
    group = dist.new_group(backend="gloo") if kind == "gloo" else group_of(kind)
    if dist.get_rank() == 0:
        named = "" if kind == "gloo" else "rank 1 did not arrive within 0.3 s"
        with pytest.raises(dist.DistTimeoutError, match=named or "gloo"):
            dist.barrier(group, timeout=0.3)
        with pytest.raises(dist.DistTimeoutError, match="cannot be used any more"):
            dist.all_reduce(x, group=group)
        dist.send(x, 1)
    else:
        receiving = dist.irecv(x, 0)
        while not receiving.is_completed():
            time.sleep(0.01)


@pytest.mark.parametrize("backend", ["shm", "gloo", "torch's gloo"])
@pytest.mark.ranks(3, timeout=60)
def test_a_monitored_barrier_names_who_is_missing(backend):
    group = (torch.distributed if "torch" in backend else dist).new_group(backend=backend[-4:])
    dist.barrier()
    if dist.get_rank() == 0:
        with pytest.raises(dist.DistTimeoutError, match=r"[Rr]anks 1, 2"):
            dist.monitored_barrier(group, timeout=0.2)
    dist.barrier(async_op=True).wait(30)


@pytest.mark.ranks(2, timeout=60)
def test_a_wait_may_give_up_while_its_call_goes_on():
    if dist.get_rank() == 0:
        work = dist.all_reduce(x, async_op=True)
        with pytest.raises(TimeoutError, match="all_reduce"):
            work.wait(0.5)
        dist.send(x.clone(), 1)
        work.wait()
    else:
        dist.recv(x.clone(), 0)
        dist.all_reduce(x)
    assert x[0] == 2


@pytest.mark.ranks(2, timeout=60)
def test_other_messages_do_not_keep_a_wait_from_its_timeout_or_from_signals():
    rank, goes_on, busy = dist.get_rank(), torch.ones(1), dist.new_group()
    pass_round()
    if rank == 1:
        while goes_on:
            dist.recv(goes_on, 0, busy)
        return

    def chatter():
        copy = goes_on
        while copy is goes_on or copy:
            dist.send(copy := goes_on.clone(), 1, busy)

    (thread := threading.Thread(target=chatter)).start()
    with pytest.raises(dist.DistTimeoutError):
        dist.irecv(x, 1, tag=1).wait(0.2)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    with pytest.raises(KeyboardInterrupt):
        dist.recv(x, 1)
    goes_on.zero_()
    thread.join()


WAITS = {
    "collective": lambda: dist.all_reduce(x),
    "message": lambda: dist.recv(x, 1),
    "work": lambda: dist.barrier(async_op=True).wait(),
}


@pytest.mark.parametrize("name", WAITS)
@pytest.mark.ranks(2, timeout=60)
def test_ctrl_c_interrupts_a_wait(name, tmp_path):
    pass_round()
    if dist.get_rank() == 0:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            WAITS[name]()
        (tmp_path / "interrupted").touch()
        time.sleep(0.5)
    else:
        while not (tmp_path / "interrupted").exists():
            time.sleep(0.01)
        with pytest.raises(dist.RankLostError, match="KeyboardInterrupt"):
            dist.recv(x, 0)


@pytest.mark.ranks(2)
def test_an_error_that_nobody_waits_for_is_not_lost():
    dist.all_reduce(x[dist.get_rank() :], async_op=True)
    with pytest.raises(dist.MismatchError):
        dist.destroy_process_group()


@pytest.mark.ranks(2, timeout=60)
def test_a_callback_may_wait_for_another_collective():
    def again(future):
        return dist.all_reduce(future.value()[0], async_op=True).get_future().wait()[0]

    time.sleep(0.1 * dist.get_rank())
    assert dist.all_reduce(x, async_op=True).get_future().then(again).wait()[0] == 4


@pytest.mark.ranks(2, timeout=60)
def test_a_forked_child_cannot_disturb_the_group():
    world = dist.group.WORLD
    if (pid := os.fork()) == 0:
        try:
            world.barrier()
        finally:
            os._exit(7 if "forked" in str(sys.exception()) else 1)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 7
    dist.all_reduce(x)
    assert x[0] == 2
