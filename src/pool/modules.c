#include "modules.h"
#include "checked.h"
#include "support/device_memory.h"
#include "support/driver.h"
#include "support/process.h"

#include <stdlib.h>

/* The mangled names of the variable in detail/platform/descriptor.h, and of the kernel in
 * detail/platform/module.h. */
static const char normal_descriptor_name[] = "_ZZ17dm_get_descriptorvE10descriptor";
static const char checked_descriptor_name[] = "_ZZ25dm_get_checked_descriptorvE10descriptor";
static const char anchor_name[] = "_Z16dm_module_anchorv";

/* Sets *descriptor to the descriptor of `mode` in `code`, or to NULL. */
static dm_status find_descriptor(dm_code code, int mode, void **descriptor) {
    CUdeviceptr address = 0;
    size_t bytes = 0;
    const char *const name =
        mode == DM_MODE_CHECKED ? checked_descriptor_name : normal_descriptor_name;
    const CUresult result =
        code.module ? dm_driver.cuModuleGetGlobal(&address, &bytes, code.module, name)
                    : dm_driver.cuLibraryGetGlobal(&address, &bytes, code.library, name);
    *descriptor = NULL;
    if (result == CUDA_ERROR_NOT_FOUND)
        return DM_OK;
    DM_TRY(dm_convert_driver_result(result));
    *descriptor = dm_convert_to_pointer(address);
    return bytes == sizeof(dm_pool) ? DM_OK : DM_ERROR_NOT_ATTACHABLE;
}

/* Finds the descriptor of either mode, and sets *mode to the one that it has. */
static dm_status find_any_descriptor(dm_code code, int *mode, void **descriptor) {
    const bool expects_checked = dm_find_module(DM_MODE_CHECKED) != NULL;
    *mode = expects_checked ? DM_MODE_CHECKED : DM_MODE_NORMAL;
    DM_TRY(find_descriptor(code, *mode, descriptor));
    if (*descriptor)
        return DM_OK;
    *mode = expects_checked ? DM_MODE_NORMAL : DM_MODE_CHECKED;
    return find_descriptor(code, *mode, descriptor);
}

static bool query_constant_bytes(CUkernel kernel, int *bytes) {
    CUdevice device = 0;
    return dm_driver.cuCtxGetDevice(&device) == CUDA_SUCCESS &&
           dm_driver.cuKernelGetAttribute(bytes, CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES, kernel,
                                          device) == CUDA_SUCCESS;
}

/* Returns true only if the file of `kernel` has too little constant memory for a descriptor. That
 * saves a lookup by name, whose failure compute-sanitizer would report. CUDA does not say whether a
 * kernel's size is that of its whole file, so the anchor of a file that has a descriptor decides.
 */
static bool lacks_constant_memory(CUkernel kernel) {
    const dm_module *const reference = dm_find_module(DM_MODE_EITHER);
    CUkernel anchor = NULL;
    int bytes = 0;
    return query_constant_bytes(kernel, &bytes) && bytes < (int)sizeof(dm_pool) && reference &&
           reference->get_anchor(&anchor) == cudaSuccess && query_constant_bytes(anchor, &bytes) &&
           bytes >= (int)sizeof(dm_pool);
}

bool dm_may_have_descriptor(CUkernel kernel) {
    dm_code code = {};
    void *descriptor = NULL;
    int mode = DM_MODE_EITHER;
    if (lacks_constant_memory(kernel))
        return false;
    return dm_driver.cuKernelGetLibrary(&code.library, kernel) != CUDA_SUCCESS ||
           find_any_descriptor(code, &mode, &descriptor) != DM_OK || descriptor;
}

size_t dm_get_max_allocator_stack_bytes(void) {
    size_t max_bytes = 0;
    for (const dm_module *module = dm_process.modules; module; module = module->next) {
        CUkernel anchor = NULL;
        if (module->mode != DM_MODE_EITHER && module->stack_bytes > max_bytes &&
            (module->get_anchor(&anchor) != cudaSuccess || dm_may_have_descriptor(anchor)))
            max_bytes = module->stack_bytes;
    }
    return max_bytes;
}

static dm_status write_descriptor(const dm_heap *heap, void *descriptor) {
    return dm_copy_and_wait(descriptor, &heap->descriptor, sizeof(dm_pool), heap->stream);
}

static dm_status write_file_descriptor(const dm_heap *heap, CUkernel anchor, int mode) {
    dm_code code = {};
    void *descriptor = NULL;
    if (mode != DM_MODE_EITHER && lacks_constant_memory(anchor))
        return DM_OK;
    DM_TRY_DRIVER(cuKernelGetLibrary(&code.library, anchor));
    DM_TRY(find_descriptor(code, mode, &descriptor));
    if (descriptor)
        return write_descriptor(heap, descriptor);
    /* Each of the library's own files uses the pool, so there the lookup by name has failed. */
    return mode == DM_MODE_EITHER ? DM_ERROR_UNSUPPORTED_DEVICE : DM_OK;
}

/* Clears *is_known if CUDA does not know the file yet, as while a library with -rdc is loading. */
static dm_status update_module(dm_heap *heap, const dm_module *module, bool *is_known) {
    CUkernel anchor = NULL;
    if (heap->descriptor.max_chunk_count != 0)
        DM_TRY(dm_check_build_mode(heap, module->mode, module->name));
    const cudaError_t error = module->get_anchor(&anchor);
    if (error == cudaErrorInvalidDeviceFunction || error == cudaErrorInvalidResourceHandle ||
        error == cudaErrorSymbolNotFound || error == cudaErrorInvalidSymbol) {
        *is_known = false;
        return DM_OK;
    }
    dm_status status = dm_convert_runtime_error(error);
    if (status == DM_OK)
        status = write_file_descriptor(heap, anchor, module->mode);
    /* A file without code for this device launches nothing, and its launches name that cause. */
    return status == DM_ERROR_KERNEL_IMAGE ? DM_OK : status;
}

bool dm_has_stale_modules(const dm_heap *heap) {
    return heap->last_module_id != dm_process.last_module_id;
}

dm_status dm_update_stale_modules(dm_heap *heap) {
    const dm_u64 last_module_id = dm_process.last_module_id;
    bool are_all_known = true;
    dm_status first_failure = DM_OK;
    for (const dm_module *module = dm_process.modules; module && module->id > heap->last_module_id;
         module = module->next) {
        const dm_status status = update_module(heap, module, &are_all_known);
        if (first_failure == DM_OK)
            first_failure = status;
    }
    if (first_failure == DM_OK && are_all_known)
        heap->last_module_id = last_module_id;
    return first_failure;
}

dm_status dm_upload_descriptor(dm_heap *heap, const dm_pool *descriptor) {
    heap->descriptor = *descriptor;
    heap->last_module_id = 0;
    for (const dm_attachment *each = heap->attachments; each; each = each->next)
        DM_TRY(write_descriptor(heap, each->descriptor));
    return dm_update_stale_modules(heap);
}

static void remove_attachment(dm_attachment **link) {
    dm_attachment *const attachment = *link;
    *link = attachment->next;
    free(attachment);
}

dm_status dm_add_attachment(dm_heap *heap, dm_code code) {
    void *descriptor = NULL;
    int mode = DM_MODE_EITHER;
    DM_TRY(find_any_descriptor(code, &mode, &descriptor));
    if (!descriptor) {
        /* With the anchor, the module includes the header and never allocates. */
        CUfunction function = NULL;
        CUkernel kernel = NULL;
        const CUresult result =
            code.module ? dm_driver.cuModuleGetFunction(&function, code.module, anchor_name)
                        : dm_driver.cuLibraryGetKernel(&kernel, code.library, anchor_name);
        return result == CUDA_ERROR_NOT_FOUND ? DM_ERROR_NOT_ATTACHABLE
                                              : dm_convert_driver_result(result);
    }
    DM_TRY(dm_check_build_mode(heap, mode, "an attached module"));
    dm_attachment **link = &heap->attachments;
    while (*link && (*link)->descriptor != descriptor)
        link = &(*link)->next;
    if (*link)
        return write_descriptor(heap, descriptor);
    *link = calloc(1, sizeof **link);
    if (!*link)
        return DM_ERROR_HOST_MEMORY;
    (*link)->descriptor = descriptor;
    const dm_status status = write_descriptor(heap, descriptor);
    if (status != DM_OK) {
        dm_copy_and_wait(descriptor, &(dm_pool){}, sizeof(dm_pool), heap->stream);
        remove_attachment(link);
    }
    return status;
}

/* CUDA gives no notice of unloading, but the address then stops holding the descriptor. */
static dm_status query_attachment(const dm_heap *heap, const dm_attachment *attachment,
                                  bool *is_loaded) {
    dm_pool copy;
    DM_TRY(dm_query_device_access(attachment->descriptor, is_loaded));
    if (!*is_loaded)
        return DM_OK;
    const CUresult result = dm_driver.cuMemcpyAsync(
        (CUdeviceptr)&copy, (CUdeviceptr)attachment->descriptor, sizeof copy, heap->stream);
    *is_loaded = false;
    if (result == CUDA_ERROR_INVALID_VALUE)
        return DM_OK; /* a smaller allocation has the address now */
    DM_TRY(dm_convert_driver_result(result));
    DM_TRY_DRIVER(cuStreamSynchronize(heap->stream));
    *is_loaded = copy.data == heap->descriptor.data &&
                 copy.boundary_bitmap == heap->descriptor.boundary_bitmap &&
                 copy.incidents == heap->descriptor.incidents;
    return DM_OK;
}

dm_status dm_remove_unloaded_attachments(dm_heap *heap) {
    for (dm_attachment **link = &heap->attachments; *link;) {
        bool is_loaded = false;
        DM_TRY(query_attachment(heap, *link, &is_loaded));
        if (is_loaded)
            link = &(*link)->next;
        else
            remove_attachment(link);
    }
    return DM_OK;
}

void dm_remove_all_attachments(dm_heap *heap) {
    while (heap->attachments)
        remove_attachment(&heap->attachments);
}
