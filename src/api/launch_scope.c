#include "launch_scope.h"
#include "pool/lifecycle.h"
#include "pool/modules.h"
#include "pool/resize.h"
#include "pool/sizing.h"
#include "pool/stack_limit.h"
#include "support/driver.h"
#include "support/environment.h"
#include "support/message.h"

#include <cuda_runtime_api.h>

#include <stdlib.h>

enum {
    EXEMPT_KEY_COUNT = 4096,
    /* A call that follows the calling convention keeps its return address in R20 and R21, and the
     * allocator's slow path needs more registers than that in any case. */
    MIN_ALLOCATING_REGISTERS = 22
};

/* The keys of launches that need no pool. A key includes dm_process.generation, so none matches
 * once a file has been loaded or a pool created. */
static _Atomic dm_u64 exempt_keys[EXEMPT_KEY_COUNT];

/* Hashes with the finalizer of SplitMix64. The result is never 0. */
static dm_u64 extend_key(dm_u64 key, dm_u64 value) {
    key = (key * 0x9e3779b97f4a7c15) + value;
    key = (key ^ (key >> 30)) * 0xbf58476d1ce4e5b9;
    key = (key ^ (key >> 27)) * 0x94d049bb133111eb;
    return (key ^ (key >> 31)) | (1ULL << 63);
}

/* Returns a hash of all that a launch's preparation depends on, or 0 if there is no context. */
static dm_u64 make_context_key(dm_u64 generation) {
    const dm_u64 context_id = dm_get_current_context_id();
    size_t limit_bytes = 0;
    CUstreamCaptureMode mode;
    if (context_id == 0 || dm_relax_capture_mode(&mode) != DM_OK)
        return 0;
    const CUresult result = dm_driver.cuCtxGetLimit(&limit_bytes, CU_LIMIT_MALLOC_HEAP_SIZE);
    dm_restore_capture_mode(mode);
    if (result != CUDA_SUCCESS)
        return 0;
    return extend_key(extend_key(extend_key(0, context_id), generation), limit_bytes);
}

static bool is_too_small_to_allocate(CUkernel kernel, CUdevice device) {
    int register_count = 0;
    int local_bytes = 0;
    return dm_driver.cuKernelGetAttribute(&register_count, CU_FUNC_ATTRIBUTE_NUM_REGS, kernel,
                                          device) == CUDA_SUCCESS &&
           dm_driver.cuKernelGetAttribute(&local_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, kernel,
                                          device) == CUDA_SUCCESS &&
           register_count < MIN_ALLOCATING_REGISTERS && local_bytes == 0;
}

/* Returns the launch's kernel, or NULL if it is not known. The program may have passed a handle in
 * place of a function, so the lookup can fail, and must then leave the last error as it was. */
static CUkernel find_kernel(dm_launch launch) {
    CUkernel kernel = launch.kernel;
    if (!launch.function || cudaPeekAtLastError() != cudaSuccess ||
        cudaGetKernel(&kernel, launch.function) == cudaSuccess)
        return kernel;
    (void)cudaGetLastError();
    return NULL;
}

/* Returns true where it cannot tell. */
static bool can_allocate(dm_launch launch, CUdevice device) {
    CUkernel kernel = find_kernel(launch);
    if (!kernel)
        return dm_get_max_allocator_stack_bytes() != 0;
    return dm_may_have_descriptor(kernel) && !is_too_small_to_allocate(kernel, device);
}

/* Applies a heap limit that the program has set by a route that is not wrapped. */
static dm_status apply_heap_limit(dm_call *call, CUstream stream) {
    bool has_changed = false;
    DM_TRY(dm_read_heap_limit(call->heap, &has_changed));
    call->heap->limit.is_pending |= has_changed && !dm_get_pool_size_variable();
    /* Waiting for the context would invalidate the capture. The graph's launch applies it. */
    if (!call->heap->limit.is_pending || dm_is_capturing(stream))
        return DM_OK;
    call->heap->limit.is_pending = false;
    return dm_resize_for_limit(call, call->heap->limit.requested_bytes);
}

static dm_status prepare_pool(dm_call *call, CUstream stream) {
    dm_heap *const heap = call->heap;
    if (heap->pool_bytes == 0)
        DM_TRY(dm_create_pool(heap, 0));
    DM_TRY(dm_update_stale_modules(heap));
    DM_TRY(apply_heap_limit(call, stream));
    if (dm_is_stack_limit_stale(heap) && !dm_is_capturing(stream))
        dm_raise_stack_limit(heap);
    return DM_OK;
}

/* The program checks no status of ours, so its user is told of a failure, once. */
static void report_failure(dm_heap *heap, dm_status status) {
    if (!heap || heap->has_printed_launch_failure)
        return;
    heap->has_printed_launch_failure = true;
    dm_print_line("could not %s device %d: %s. Allocations in kernels may return NULL.",
                  heap->pool_bytes == 0 ? "create a pool on" : "update the pool of",
                  heap->context.device, dm_status_string(status));
}

/* Sets *gate to the gate that it has entered, if any. Returns whether the program must stop. */
static bool prepare_launch(dm_launch launch, dm_launch_gate **gate) {
    DM_DECLARE_CALL(call);
    dm_status status = dm_begin_call(&call, DM_ACCESS_HEAP);
    dm_u64 generation = dm_process.generation;
    if (status == DM_OK && call.heap->pool_bytes == 0 &&
        !can_allocate(launch, call.heap->context.device)) {
        dm_end_call(&call);
        const dm_u64 key = extend_key(make_context_key(generation), dm_identify_kernel(launch));
        exempt_keys[key % EXEMPT_KEY_COUNT] = key;
        return false;
    }
    if (status == DM_OK)
        status = prepare_pool(&call, launch.stream);
    /* A size that the user chose and cannot have, or mixed builds, would end in a fault. */
    const bool has_pool = call.heap && call.heap->pool_bytes != 0;
    if ((!has_pool && dm_is_pool_size_variable_error(status)) || status == DM_ERROR_MIXED_BUILDS)
        return true;
    if (status != DM_OK)
        report_failure(call.heap, status);
    if (!has_pool)
        return false;

    *gate = &call.entry->gate;
    dm_enter_gate(*gate);
    generation = dm_process.generation; /* read first: it rises after a file has become stale */
    dm_restore_context(&call);
    const dm_u64 key = make_context_key(generation);
    if (key != 0 && !dm_has_stale_modules(call.heap) && !call.heap->limit.is_pending &&
        !dm_is_stack_limit_stale(call.heap))
        dm_open_gate(*gate, key);
    return false;
}

/* Returns whether the launch needs no preparation. Sets *gate as prepare_launch does. */
static bool try_skip_preparation(dm_launch launch, dm_launch_gate **gate) {
    const dm_u64 key = make_context_key(dm_process.generation);
    if (key == 0)
        return false;
    DM_FOR_EACH_ENTRY(entry) {
        if (!dm_try_enter_gate(&entry->gate, key))
            continue;
        *gate = &entry->gate;
        return true;
    }
    const dm_u64 exempt_key = extend_key(key, dm_identify_kernel(launch));
    return exempt_keys[exempt_key % EXEMPT_KEY_COUNT] == exempt_key;
}

dm_launch_gate *dm_begin_launch(dm_launch launch) {
    dm_launch_gate *gate = NULL;
    /* The library's own calls of the runtime are wrapped too. */
    if (*dm_process.get_in_call_flag() || dm_load_driver() != DM_OK)
        return NULL;
    if (!try_skip_preparation(launch, &gate) && prepare_launch(launch, &gate))
        exit(EXIT_FAILURE);
    if (gate && launch.is_deferred)
        gate->has_untracked_launches = true;
    else if (gate)
        dm_detect_capture(gate, launch.stream);
    return gate;
}

void dm_end_launch(dm_launch_gate *gate) {
    if (gate)
        dm_leave_gate(gate);
}

dm_status dm_resize_for_limit(dm_call *call, size_t limit_bytes) {
    dm_heap *const heap = call->heap;
    size_t free_bytes = 0;
    size_t device_bytes = 0;
    DM_TRY(dm_quiesce_pool(call));
    DM_TRY_DRIVER(cuMemGetInfo(&free_bytes, &device_bytes));
    const size_t available_bytes = free_bytes + heap->pool_bytes;
    return dm_resize_pool(heap, dm_get_pool_bytes_for_limit(heap, limit_bytes, available_bytes),
                          false);
}
