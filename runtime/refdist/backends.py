"""The transports behind a process group."""

from ._backend import Backend
from ._c10d import ProcessGroupGloo, ProcessGroupNCCL
from ._group import ProcessGroupRoundRobin
from ._mpi import ProcessGroupMPI
from ._shm._backend import ProcessGroupShm
from ._wrapper import ProcessGroupWrapper

__all__ = [
    "Backend",
    "ProcessGroupGloo",
    "ProcessGroupMPI",
    "ProcessGroupNCCL",
    "ProcessGroupRoundRobin",
    "ProcessGroupShm",
    "ProcessGroupWrapper",
]
