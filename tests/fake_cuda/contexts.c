/* Devices and contexts. */
#include "state.h"

#include <string.h>

enum {
    MAX_STACK_DEPTH = 4,
    MULTIPROCESSOR_COUNT = 8,
    MULTIPROCESSOR_THREADS = 256,
    MAX_CONTEXTS = 16
};

static struct CUctx_st primary_contexts[FAKE_DEVICE_COUNT], created_contexts[MAX_CONTEXTS];
static unsigned long long last_context_id;
static thread_local CUcontext context_stack[MAX_STACK_DEPTH];
static thread_local size_t stack_index;

CUcontext fake_get_current_context(void) {
    return context_stack[stack_index];
}

static CUcontext initialize_context(CUcontext context, int device) {
    *context = (struct CUctx_st){.id = ++last_context_id,
                                 .device = device,
                                 .owner = context,
                                 .heap_limit = FAKE_DEFAULT_HEAP_BYTES,
                                 .stack_limit = FAKE_DEFAULT_STACK_BYTES};
    return context;
}

CUcontext fake_activate_primary_context(int device) {
    CUcontext context = &primary_contexts[device];
    return context->id != 0 ? context : initialize_context(context, device);
}

/* Reuses the handle of a destroyed context, as an allocator may. */
CUcontext fake_create_context(int device) {
    FAKE_LOCK();
    size_t index = 0;
    while (created_contexts[index].id != 0)
        FAKE_REQUIRE(++index < MAX_CONTEXTS);
    return context_stack[stack_index] = initialize_context(&created_contexts[index], device);
}

CUcontext fake_create_green_context(int device) {
    FAKE_LOCK();
    CUcontext context = fake_create_context(device);
    context->owner = fake_activate_primary_context(device);
    return context;
}

/* For a primary context this is a reset, after which it stays current. */
void fake_destroy_context(CUcontext context) {
    FAKE_LOCK();
    fake_release_context_memory(context);
    context->id = 0;
    if (context != &primary_contexts[context->device] && context == context_stack[stack_index])
        context_stack[stack_index] = NULL;
}

void fake_fault_context(void) {
    FAKE_LOCK();
    fake_get_current_context()->owner->sticky_error = CUDA_ERROR_ILLEGAL_ADDRESS;
}

CUresult fake_check_context(void) {
    CUcontext context = fake_get_current_context();
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    return context->id == 0 ? CUDA_ERROR_CONTEXT_IS_DESTROYED : context->owner->sticky_error;
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
    FAKE_BEGIN_CALL();
    *pctx = fake_get_current_context();
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
    context_stack[stack_index] = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
    FAKE_BEGIN_CALL();
    FAKE_REQUIRE(ctx->id != 0 && stack_index + 1 < MAX_STACK_DEPTH);
    context_stack[++stack_index] = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx) {
    FAKE_REQUIRE(stack_index != 0);
    *pctx = context_stack[stack_index--];
    FAKE_BEGIN_CALL();
    return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long *ctxId) {
    FAKE_BEGIN_CALL();
    FAKE_REQUIRE(ctx->id != 0 || ctx == &primary_contexts[ctx->device]);
    *ctxId = ctx->id - 1;
    return ctx->id != 0 ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    FAKE_BEGIN_CONTEXT_CALL();
    *device = context->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t *pvalue, CUlimit limit) {
    FAKE_BEGIN_CONTEXT_CALL();
    *pvalue = limit == CU_LIMIT_STACK_SIZE ? context->stack_limit : context->heap_limit;
    return CUDA_SUCCESS;
}

/* The driver is free to round a limit, and this one does. */
CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
    enum { HEAP_PAGE_BYTES = 1 << 16 };
    FAKE_BEGIN_CONTEXT_CALL();
    if (limit == CU_LIMIT_STACK_SIZE) {
        FAKE_TRY(cuCtxSynchronize());
        context->stack_limit = value;
        return CUDA_SUCCESS;
    }
    if (fake_config.is_heap_in_use)
        return CUDA_ERROR_INVALID_VALUE;
    if (fake_config.reserves_heap_limit) {
        fake_release(context->reserved_heap);
        context->reserved_heap = fake_allocate(context, value, NULL);
        if (!context->reserved_heap)
            return CUDA_ERROR_OUT_OF_MEMORY;
    }
    context->heap_limit = (value + HEAP_PAGE_BYTES - 1) / HEAP_PAGE_BYTES * HEAP_PAGE_BYTES;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetGreenCtx(CUstream hStream, CUgreenCtx *phCtx) {
    FAKE_BEGIN_CONTEXT_CALL();
    FAKE_REQUIRE(!hStream);
    *phCtx = context != fake_get_current_context() ? (CUgreenCtx)fake_get_current_context() : NULL;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active) {
    FAKE_BEGIN_CALL();
    *flags = 0;
    *active = primary_contexts[dev].id != 0;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    FAKE_BEGIN_CALL();
    *pctx = fake_activate_primary_context(dev);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice) {
    FAKE_BEGIN_CALL();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    FAKE_BEGIN_MEMORY_CALL();
    *count = FAKE_DEVICE_COUNT;
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *canAccessPeer, CUdevice dev, CUdevice peerDev) {
    FAKE_BEGIN_MEMORY_CALL();
    *canAccessPeer = fake_config.has_peer_access && dev != peerDev;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice) {
    FAKE_BEGIN_CALL();
    switch (attrib) {
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        *pi = MULTIPROCESSOR_COUNT;
        return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
        *pi = MULTIPROCESSOR_THREADS;
        return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
        *pi = !fake_config.lacks_virtual_memory;
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}
