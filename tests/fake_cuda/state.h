/* What the files of the fake share. */
#ifndef DEVMALLOC_TESTS_FAKE_CUDA_STATE_H
#define DEVMALLOC_TESTS_FAKE_CUDA_STATE_H

#include "fake_cuda.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    FAKE_MAX_PENDING_STREAMS = 32,
    FAKE_DEFAULT_HEAP_BYTES = 8 << 20,
    FAKE_DEFAULT_STACK_BYTES = 1024
};

struct CUctx_st {
    unsigned long long id; /* 0 while the context is destroyed, or a primary one is inactive */
    CUcontext owner; /* the primary context of a green one, and otherwise the context itself */
    int device;
    CUresult sticky_error;
    size_t heap_limit, stack_limit;
    void *reserved_heap;
    const void *pending_streams[FAKE_MAX_PENDING_STREAMS];
};

struct CUstream_st {
    const void *identity; /* unique, unlike the handle */
    CUcontext context;
};

#define FAKE_REQUIRE(condition)                                                                    \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "fake CUDA: %s requires %s\n", __func__, #condition), abort()))

/* Two recursive locks guard the fake. Most calls take both, and so wait for a running kernel, which
 * releases only the memory lock. The calls that map memory take that one alone. */
bool fake_lock(bool takes_both);
void fake_unlock(const bool *took_both);
#define FAKE_TAKE_LOCKS(takes_both)                                                                \
    [[gnu::cleanup(fake_unlock), maybe_unused]] const bool lock_token = fake_lock(takes_both)
#define FAKE_LOCK() FAKE_TAKE_LOCKS(true)
#define FAKE_LOCK_MEMORY() FAKE_TAKE_LOCKS(false)

/* Releases the caller's memory lock, or takes it again. */
void fake_set_memory_locked(bool is_locked);

/* Counts a call, and returns the error that is injected into it, if any. */
CUresult fake_record_call(const char *name);

#define FAKE_TRY(call)                                                                             \
    do {                                                                                           \
        const CUresult tried_result = (call);                                                      \
        if (tried_result != CUDA_SUCCESS)                                                          \
            return tried_result;                                                                   \
    } while (0)

#define FAKE_BEGIN_CALL()                                                                          \
    FAKE_LOCK();                                                                                   \
    FAKE_TRY(fake_record_call(__func__))

#define FAKE_BEGIN_MEMORY_CALL()                                                                   \
    FAKE_LOCK_MEMORY();                                                                            \
    FAKE_TRY(fake_record_call(__func__))

/* Begins a call that needs a usable current context, and declares `context` as its owner. */
#define FAKE_BEGIN_CONTEXT_CALL()                                                                  \
    FAKE_BEGIN_CALL();                                                                             \
    FAKE_TRY(fake_check_context());                                                                \
    [[maybe_unused]] CUcontext context = fake_get_current_context()->owner

/* state.c */
void fake_wait_for_device(int device);
size_t fake_count_host_allocations(void);

/* contexts.c */
CUcontext fake_get_current_context(void);
CUcontext fake_activate_primary_context(int device);
CUresult fake_check_context(void);

/* streams.c. fake_enqueue returns whether the work is to run now, which captured work is not. */
bool fake_enqueue(CUstream stream, bool is_kernel);
bool fake_has_pending_kernel(CUcontext context, CUstream except_stream);
CUresult fake_check_capture_mode(void);
size_t fake_count_streams(void);

/* memory.c. `file` is that of a module's variable, and NULL for other memory. */
void *fake_allocate(CUcontext context, size_t bytes, const fake_file *file);
void *fake_find_variable(CUcontext context, const fake_file *file);
void fake_release(void *memory);
void fake_release_context_memory(CUcontext context);

/* kernels.c */
fake_kernel *fake_find_kernel(const void *function);

#endif
