"""The transports behind a process group."""

from ._api._group import ProcessGroupRoundRobin
from ._backends._backend import Backend
from ._backends._c10d import ProcessGroupGloo
from ._backends._mpi import ProcessGroupMPI
from ._backends._nccl import ProcessGroupNCCL
from ._backends._shm._backend import ProcessGroupShm
from ._backends._ucc._backend import ProcessGroupUCC
from ._backends._wrapper import ProcessGroupWrapper

__all__ = [
    "Backend",
    "ProcessGroupGloo",
    "ProcessGroupMPI",
    "ProcessGroupNCCL",
    "ProcessGroupRoundRobin",
    "ProcessGroupShm",
    "ProcessGroupUCC",
    "ProcessGroupWrapper",
]
