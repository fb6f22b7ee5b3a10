/* Files, their variables and their kernels. */
#include "state.h"

#include <platform_sim.h>
#include <sim.h>

#include <string.h>

enum {
    MAX_KERNELS = 64,
    MAX_FILES = 4,
    SIMULATED_WARPS = 2,
    LIBRARY_REGISTERS = 40,
    BLOCK_REGISTERS = 1 << 16
};

fake_file fake_library_file;
unsigned fake_grid_thread_count;

static fake_kernel kernels[MAX_KERNELS];
static size_t kernel_count;
static fake_kernel *anchors[MAX_FILES];
static size_t file_count;

fake_kernel *fake_create_kernel(fake_kernel kernel) {
    FAKE_LOCK();
    FAKE_REQUIRE(kernel_count < MAX_KERNELS);
    kernels[kernel_count] = kernel;
    return &kernels[kernel_count++];
}

/* A function that is no test's kernel is one of the library's. */
fake_kernel *fake_find_kernel(const void *function) {
    for (size_t i = 0; i < kernel_count; ++i)
        if (function == &kernels[i] || function == (const void *)kernels[i].body)
            return &kernels[i];
    return fake_create_kernel(
        (fake_kernel){&fake_library_file, (dm_sim_kernel *)function, LIBRARY_REGISTERS});
}

/* Like module.h's function, this leaves no error of its own as the last one. */
static cudaError_t get_anchor(size_t file_index, cudaKernel_t *kernel) {
    FAKE_LOCK();
    *kernel = (cudaKernel_t)anchors[file_index];
    if (anchors[file_index]->file->is_unknown)
        return cudaErrorInvalidDeviceFunction;
    return (cudaError_t)fake_record_call("cudaGetKernel");
}

#define DEFINE_GET_ANCHOR(index)                                                                   \
    static cudaError_t get_anchor_##index(cudaKernel_t *kernel) {                                  \
        return get_anchor(index, kernel);                                                          \
    }
DEFINE_GET_ANCHOR(0)
DEFINE_GET_ANCHOR(1)
DEFINE_GET_ANCHOR(2)
DEFINE_GET_ANCHOR(3)

void fake_register_file(fake_file *file, const char *name, bool is_drop_in) {
    static cudaError_t (*const functions[MAX_FILES])(cudaKernel_t *) = {get_anchor_0, get_anchor_1,
                                                                        get_anchor_2, get_anchor_3};
    FAKE_REQUIRE(file_count < MAX_FILES);
    anchors[file_count] = fake_create_kernel((fake_kernel){.file = file});
    const int mode = file->is_checked ? DM_MODE_CHECKED : DM_MODE_NORMAL;
    file->module = (dm_module){.get_anchor = functions[file_count++],
                               .name = name,
                               .stack_bytes = FAKE_ALLOCATOR_STACK_BYTES,
                               .mode = file == &fake_library_file ? DM_MODE_EITHER : mode};
    if (is_drop_in)
        dm_link_with_the_flags_of_devmalloc_replace(&file->module);
    dm_register_module(&file->module);
}

static dm_pool *load_descriptor(CUcontext context, const fake_file *file) {
    dm_pool *const descriptor = fake_find_variable(context, file);
    return descriptor ? descriptor : fake_allocate(context, sizeof(dm_pool), file);
}

CUresult cuLibraryGetGlobal(CUdeviceptr *dptr, size_t *bytes, CUlibrary library, const char *name) {
    FAKE_BEGIN_CONTEXT_CALL();
    const fake_file *const file = (const fake_file *)library;
    FAKE_TRY(file->image_error);
    if (file->lacks_header || file->lacks_descriptor ||
        !strstr(name, file->is_checked ? "dm_get_checked_descriptor" : "dm_get_descriptor"))
        return CUDA_ERROR_NOT_FOUND;
    *dptr = (CUdeviceptr)load_descriptor(context, file);
    *bytes = sizeof(dm_pool);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal(CUdeviceptr *dptr, size_t *bytes, CUmodule hmod, const char *name) {
    return cuLibraryGetGlobal(dptr, bytes, (CUlibrary)hmod, name);
}

/* Only the anchor is ever looked up by name. */
CUresult cuLibraryGetKernel(CUkernel *pKernel, CUlibrary library, const char *name) {
    FAKE_BEGIN_CALL();
    *pKernel = NULL;
    return ((const fake_file *)library)->lacks_header || !strstr(name, "dm_module_anchor")
               ? CUDA_ERROR_NOT_FOUND
               : CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    return cuLibraryGetKernel((CUkernel *)hfunc, (CUlibrary)hmod, name);
}

CUresult cuKernelGetLibrary(CUlibrary *pLib, CUkernel kernel) {
    FAKE_BEGIN_CALL();
    *pLib = (CUlibrary)((const fake_kernel *)kernel)->file;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetAttribute(int *pi, CUfunction_attribute attrib, CUkernel kernel, CUdevice) {
    FAKE_BEGIN_CALL();
    const fake_kernel *const queried = (const fake_kernel *)kernel;
    const bool counts_descriptor = !queried->file->lacks_descriptor &&
                                   !queried->file->lacks_header &&
                                   (queried->body || !fake_config.sizes_constants_per_kernel);
    FAKE_TRY(queried->file->image_error);
    *pi = attrib == CU_FUNC_ATTRIBUTE_NUM_REGS ? queried->register_count : 0;
    if (attrib == CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES && counts_descriptor)
        *pi = sizeof(dm_pool);
    return CUDA_SUCCESS;
}

/* The grid is cut to FAKE_MAX_KERNEL_THREADS, which a grid-stride loop does not notice. */
CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned, unsigned, unsigned blockDimX,
                        unsigned, unsigned, unsigned, CUstream hStream, void **kernelParams,
                        void **) {
    static bool has_simulator;
    FAKE_BEGIN_CONTEXT_CALL();
    const fake_kernel *const kernel = (const fake_kernel *)f;
    FAKE_TRY(kernel->file->image_error);
    if (blockDimX * (unsigned)kernel->register_count > BLOCK_REGISTERS)
        return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
    if (!fake_enqueue(hStream, true) || !kernel->body)
        return CUDA_SUCCESS;
    if (!has_simulator)
        has_simulator = dm_sim_init(1 << 20, SIMULATED_WARPS);
    dm_the_pool = *load_descriptor(context, kernel->file);
    const unsigned thread_count = gridDimX * blockDimX;
    fake_grid_thread_count =
        thread_count < FAKE_MAX_KERNEL_THREADS ? thread_count : FAKE_MAX_KERNEL_THREADS;
    fake_set_memory_locked(false);
    const char *const fault = dm_sim_run(&(dm_sim_launch){.kernel = kernel->body,
                                                          .argument = kernelParams[0],
                                                          .threads = fake_grid_thread_count,
                                                          .allow_any_address = true});
    fake_set_memory_locked(true);
    if (fault)
        (void)fprintf(stderr, "%s\n", fault);
    FAKE_REQUIRE(!fault);
    return CUDA_SUCCESS;
}
