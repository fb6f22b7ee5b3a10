"""`malloc` and `free` for Numba CUDA kernels."""

import ctypes
import functools
from typing import Any, NamedTuple

from numba import cuda, types
from numba.cuda.np.numpy_support import carray  # numba.carray is for CPU code only

from devmalloc._flags import INCLUDE_DIRECTORY
from devmalloc._library import library
from devmalloc._pool import attach_code, forget_code

__all__ = ["Allocator", "carray", "declare_allocator"]

# Numba takes no compiler options, so the path is absolute. It declares a void function as
# returning a value, which fails a link without LTO, so dm_numba_free returns one.
_SOURCE = f"""
#include "{INCLUDE_DIRECTORY}/devmalloc/devmalloc.h"
extern "C" __device__ void *dm_numba_malloc(size_t bytes) {{ return (dm_malloc)(bytes); }}
extern "C" __device__ int dm_numba_free(void *block) {{ (dm_free)(block); return 0; }}
extern "C" __device__ int dm_numba_is_null(void *block) {{ return block == nullptr; }}
"""


class Allocator(NamedTuple):
    """Device functions. `carray(block, shape, dtype)` views a block as an array."""

    malloc: Any  # malloc(bytes) -> voidptr
    free: Any  # free(block)
    is_null: Any  # is_null(block): whether malloc failed, since Numba cannot compare a voidptr


def _attach_library(object_code: Any) -> None:
    handle = int(object_code.handle)
    attach_code(handle, lambda: library.dm_attach_library(ctypes.c_void_p(handle)))


def _forget_library(object_code: Any) -> None:
    forget_code(int(object_code.handle))


@functools.cache
def _declare_functions(checked: bool) -> Allocator:
    source = cuda.CUSource(
        f"#define DM_CHECKED {int(checked)}{_SOURCE}",
        name="devmalloc.cu",
        setup_callback=_attach_library,
        teardown_callback=_forget_library,
    )
    declare = functools.partial(cuda.declare_device, link=source, abi="c")
    return Allocator(
        declare("dm_numba_malloc", types.voidptr(types.uint64)),
        declare("dm_numba_free", types.int32(types.voidptr)),
        declare("dm_numba_is_null", types.int32(types.voidptr)),
    )


def declare_allocator(*, checked: bool = False) -> Allocator:
    """Returns (malloc, free, is_null). A kernel that calls them is attached when it is loaded.

    `checked` selects the checked build.
    """
    return _declare_functions(bool(checked))
