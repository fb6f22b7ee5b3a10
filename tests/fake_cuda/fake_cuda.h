/* A fake of the CUDA runtime and driver calls that the host runtime makes, written from the
 * comments in CUDA's headers. Device memory is host memory, and kernels run on the simulator. It
 * shows the host runtime's logic, and nothing about speed or about what CUDA really does.
 *
 * A kernel runs as soon as it is launched, and meanwhile other threads can only map memory. It
 * counts as pending until its stream or context is synchronized. The fake aborts when a descriptor
 * changes under a pending kernel, and on any use of a handle or an address that is not valid. */
#ifndef DEVMALLOC_TESTS_FAKE_CUDA_FAKE_CUDA_H
#define DEVMALLOC_TESTS_FAKE_CUDA_FAKE_CUDA_H

#include <devmalloc/detail/abi/module_entry.h>

#include <cuda.h>
#include <cuda_runtime_api.h>

enum {
    FAKE_DEVICE_COUNT = 2,
    FAKE_DEVICE_BYTES = 256 << 20,
    FAKE_MAX_KERNEL_THREADS = 64,
    FAKE_ALLOCATOR_STACK_BYTES = 768
};

/* Set these before the first CUDA call. */
typedef struct fake_options {
    bool lacks_virtual_memory; /* and stream-ordered allocation */
    bool has_peer_access;
    bool reserves_heap_limit;        /* setting the heap limit takes the memory at once */
    bool sizes_constants_per_kernel; /* and not per file */
    bool is_heap_in_use;             /* a kernel has used CUDA's heap, so its limit is final */
} fake_options;

extern fake_options fake_config;

/* ---- Code ---- */

/* A compiled source file. It serves as a CUlibrary and as a CUmodule. */
typedef struct fake_file {
    bool lacks_header;     /* it does not include devmalloc.h */
    bool lacks_descriptor; /* none of its kernels allocates */
    bool is_checked;
    bool is_unknown;      /* the runtime has not registered it yet */
    CUresult image_error; /* what loading it gives */
    dm_module module;
} fake_file;

/* Its address serves as the host function, the CUkernel and the CUfunction. The body gets the
 * address of the kernel's one parameter. */
typedef struct fake_kernel {
    fake_file *file;
    void (*body)(void *argument, dm_u32 thread_index);
    int register_count;
} fake_kernel;

/* The file of the library's own kernels. */
extern fake_file fake_library_file;

/* Does what the static constructor of a file that includes devmalloc.h does. */
void fake_register_file(fake_file *file, const char *name, bool is_drop_in);
void fake_unload_file(const fake_file *file);

/* Returns a kernel that lasts as long as the process. */
fake_kernel *fake_create_kernel(fake_kernel kernel);

/* ---- Contexts ---- */

/* The first two make the new context current. */
CUcontext fake_create_context(int device);
CUcontext fake_create_green_context(int device);
void fake_destroy_context(CUcontext context);

/* Gives the current context a sticky error, as a kernel's illegal access does. */
void fake_fault_context(void);

/* While a device is blocked, whatever synchronizes a whole context of it waits. */
void fake_block_device(int device, bool is_blocked);
void fake_wait_until_thread_is_blocked(void);

/* A capture in cudaStreamCaptureModeGlobal. Ending it returns its number of nodes, or -1 if a call
 * has invalidated it. */
void fake_begin_capture(CUstream stream);
int fake_end_capture(void);

/* ---- Accounting and failure injection ---- */

/* What is live. Every member is a count but the first. */
typedef struct fake_resources {
    size_t device_bytes, allocations, reservations, pinned_ranges, streams, host_allocations;
} fake_resources;

fake_resources fake_count_resources(void);
bool fake_can_device_access(int device, const void *address);

/* Returns how often the CUDA function `name` has been called. */
unsigned fake_count_calls(const char *name);

/* Makes the call after the next skip_count fail: a CUDA call with `error`, or a host allocation if
 * `error` is CUDA_SUCCESS. A call that releases something does so in spite of its failure. */
void fake_inject_failure(unsigned skip_count, CUresult error);

/* Cancels the injection. Returns the name of the function that has failed, or NULL. */
const char *fake_end_injection(void);

/* Frees what the library has allocated for its caller. */
void fake_free(void *memory);

#endif
