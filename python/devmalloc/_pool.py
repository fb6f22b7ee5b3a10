"""The host API of devmalloc.h."""

import ctypes
import operator
import re
from collections.abc import Callable, Hashable
from typing import Protocol

from devmalloc._library import STATUS_NOT_INITIALIZED, check_status, library, parse_size
from devmalloc._structures import Incident, IncidentKind, Stats

# Each attaches one piece of compiled code and returns a status. An attachment ends with its pool,
# while CuPy and Numba keep their kernels loaded, so init calls these again.
_attach_functions: dict[Hashable, Callable[[], int]] = {}


class SupportsCudaStream(Protocol):
    """The stream protocol of CuPy, Numba, PyTorch and cuda.core."""

    def __cuda_stream__(self) -> tuple[int, int]: ...


def attach_code(key: Hashable, attach_function: Callable[[], int]) -> None:
    """Attaches compiled code to this pool and later ones. Creates a default pool if needed."""
    status = attach_function()
    if status == STATUS_NOT_INITIALIZED:
        init()
        status = attach_function()
    check_status(status)
    _attach_functions[key] = attach_function


def forget_code(key: Hashable) -> None:
    _attach_functions.pop(key, None)


def init(size: int | str = 0) -> None:
    """Creates the pool. `size` is in bytes or a string like "2 GiB"; 0 lets it size itself."""
    check_status(library.dm_init(parse_size(size)))
    for attach_function in list(_attach_functions.values()):
        check_status(attach_function())


def shutdown() -> None:
    """Releases the pool, including its live blocks."""
    check_status(library.dm_shutdown())


def grow(size: int | str) -> None:
    """Enlarges the pool to `size`. Live blocks keep their addresses."""
    check_status(library.dm_grow(parse_size(size)))


def trim() -> None:
    """Releases the part of the pool beyond its last live block."""
    check_status(library.dm_trim())


def reset(stream: int | SupportsCudaStream = 0) -> None:
    """Frees every block, in the order of `stream`: a stream object or a cudaStream_t value."""
    handle = stream.__cuda_stream__()[1] if hasattr(stream, "__cuda_stream__") else stream
    check_status(library.dm_reset(ctypes.c_void_p(operator.index(handle))))


def get_stats() -> Stats:
    """Waits for the device, and counts the pool's contents."""
    stats = Stats()
    check_status(library.dm_get_stats(ctypes.byref(stats)))
    return stats


def get_spilled_bytes() -> int:
    """Returns the total size of the scratch blocks that came from the pool, since init."""
    byte_count = ctypes.c_size_t()
    check_status(library.dm_get_spilled_bytes(ctypes.byref(byte_count)))
    return byte_count.value


def check_heap() -> None:
    """Raises Error if the metadata is corrupt, or if a checked build has found a fault."""
    check_status(library.dm_check_heap())


def get_incident(kind: IncidentKind | str = IncidentKind.OUT_OF_MEMORY) -> Incident | None:
    """Returns the first incident of `kind`, such as "out of memory", or None if there was none."""
    if isinstance(kind, str):
        name = re.sub(r"[\s_-]+", "_", kind.strip()).upper().removeprefix("DM_INCIDENT_")
        if name not in IncidentKind.__members__:
            raise ValueError(f"kind {kind!r} is not one of {', '.join(IncidentKind.__members__)}")
        kind = IncidentKind[name]
    incident = Incident()
    return incident if library.dm_get_incident(IncidentKind(kind), ctypes.byref(incident)) else None
