/* A CUDA program on the fake: one source file, with kernels that allocate and free. */
#ifndef DEVMALLOC_TESTS_HOST_FAKE_PROGRAM_H
#define DEVMALLOC_TESTS_HOST_FAKE_PROGRAM_H

#include "harness.h"

#include <fake_cuda.h>

#include <devmalloc/matrix.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define INITIAL_USABLE_BYTES (48 * MIB)
#define METADATA_PAGES_BYTES                                                                       \
    (6 * MIB) /* a page of 2 MiB for each part of a small pool's metadata */

#define ASSERT_STATUS(call, expected)                                                              \
    do {                                                                                           \
        const dm_status actual_status = (call);                                                    \
        cr_assert(actual_status == (expected), "%s: %s", #call, dm_status_string(actual_status));  \
    } while (0)
#define ASSERT_DM(call) ASSERT_STATUS(call, DM_OK)
#define ASSERT_CUDA(call) cr_assert((int)(call) == 0, "%s", #call)

extern fake_file program_file;
extern fake_kernel *allocating_kernel; /* its parameter is an allocation_request */

typedef struct allocation_request {
    size_t bytes;
    void *block; /* the result; if it is set beforehand, the kernel frees it instead */
} allocation_request;

/* Each test calls one of these first. */
void start_program(void);
void start_drop_in_program(void);

/* Returns a kernel like allocating_kernel in `file`. */
fake_kernel *create_allocating_kernel(fake_file *file);

/* Launches a kernel as the program would: through the wrappers in a drop-in program, and through
 * the driver otherwise. The kernel stays pending. */
void launch_kernel(const fake_kernel *kernel, void *argument, CUstream stream);

/* These launch allocating_kernel and synchronize the default stream. A block holds a pattern that
 * depends on its address. */
void *allocate_block(size_t bytes);
void free_block(void *block);
bool is_block_intact(const void *block, size_t bytes);

dm_stats get_pool_stats(void);
size_t get_used_device_bytes(void);
bool are_resources_equal(fake_resources left, fake_resources right);
CUstream create_stream(void);

/* Returns what has been written to stderr since the capture began, and ends the capture. */
void begin_stderr_capture(void);
const char *end_stderr_capture(void);

/* Runs `function` and then exit(0) in a child process, whose stderr becomes *output. Returns the
 * exit code, or 128 plus the signal. */
int run_in_child(void (*function)(void), const char **output);

#endif
