/* The driver's functions, fetched through the runtime so that nothing links against the driver.
 * The library calls the driver wherever it can: a failed runtime call would replace the program's
 * last error, and a failed driver call does not. */
#ifndef DEVMALLOC_SRC_SUPPORT_DRIVER_H
#define DEVMALLOC_SRC_SUPPORT_DRIVER_H

#include "status.h"

#define DM_DRIVER_FUNCTIONS(X)                                                                     \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxGetDevice)                                                                              \
    X(cuCtxGetId)                                                                                  \
    X(cuCtxGetLimit)                                                                               \
    X(cuCtxPopCurrent)                                                                             \
    X(cuCtxPushCurrent)                                                                            \
    X(cuCtxSetLimit)                                                                               \
    X(cuCtxSynchronize)                                                                            \
    X(cuDeviceCanAccessPeer)                                                                       \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDeviceGetCount)                                                                            \
    X(cuDevicePrimaryCtxGetState)                                                                  \
    X(cuDevicePrimaryCtxRelease)                                                                   \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuKernelGetAttribute)                                                                        \
    X(cuKernelGetLibrary)                                                                          \
    X(cuLaunchKernel)                                                                              \
    X(cuLibraryGetGlobal)                                                                          \
    X(cuLibraryGetKernel)                                                                          \
    X(cuMemAddressFree)                                                                            \
    X(cuMemAddressReserve)                                                                         \
    X(cuMemAlloc)                                                                                  \
    X(cuMemAllocAsync)                                                                             \
    X(cuMemCreate)                                                                                 \
    X(cuMemFree)                                                                                   \
    X(cuMemFreeAsync)                                                                              \
    X(cuMemGetAllocationGranularity)                                                               \
    X(cuMemGetInfo)                                                                                \
    X(cuMemHostGetDevicePointer)                                                                   \
    X(cuMemHostRegister)                                                                           \
    X(cuMemHostUnregister)                                                                         \
    X(cuMemMap)                                                                                    \
    X(cuMemRelease)                                                                                \
    X(cuMemSetAccess)                                                                              \
    X(cuMemUnmap)                                                                                  \
    X(cuMemcpyAsync)                                                                               \
    X(cuMemsetD8Async)                                                                             \
    X(cuModuleGetFunction)                                                                         \
    X(cuModuleGetGlobal)                                                                           \
    X(cuPointerGetAttributes)                                                                      \
    X(cuStreamCreate)                                                                              \
    X(cuStreamDestroy)                                                                             \
    X(cuStreamGetGreenCtx)                                                                         \
    X(cuStreamIsCapturing)                                                                         \
    X(cuStreamSynchronize)                                                                         \
    X(cuThreadExchangeStreamCaptureMode)

typedef struct dm_driver_functions {
#define DM_MEMBER(name) __typeof__(name) *(name);
    DM_DRIVER_FUNCTIONS(DM_MEMBER)
#undef DM_MEMBER
} dm_driver_functions;

extern dm_driver_functions dm_driver;

/* Fills dm_driver on the first call. Every call returns the result of that one. */
dm_status dm_load_driver(void);

/* In relaxed mode, the thread's calls that allocate memory or wait for a stream do not invalidate a
 * capture that is under way in any thread. *previous_mode is for dm_restore_capture_mode. */
dm_status dm_relax_capture_mode(CUstreamCaptureMode *previous_mode);
void dm_restore_capture_mode(CUstreamCaptureMode mode);

#define DM_CALL_DRIVER(call) dm_convert_driver_result(dm_driver.call)
#define DM_TRY_DRIVER(call) DM_TRY(DM_CALL_DRIVER(call))

#endif
