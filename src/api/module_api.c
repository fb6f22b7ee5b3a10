/* Registration of source files, and attachment of modules that were loaded at run time. */
#include "call_scope.h"
#include "pool/modules.h"

/* A file that is loaded after dm_init may launch a kernel with no further host call. */
static void update_all_pools(void) {
    DM_FOR_EACH_ENTRY(entry) {
        DM_DECLARE_CALL(call);
        if (dm_begin_entry_call(&call, entry, 0) == DM_OK)
            dm_update_stale_modules(call.heap);
    }
}

void dm_register_module(dm_module *module) {
    pthread_mutex_lock(&dm_process.list_lock);
    module->id = dm_process.last_module_id + 1;
    module->next = dm_process.modules;
    dm_process.modules = module;
    dm_process.last_module_id = module->id;
    pthread_mutex_unlock(&dm_process.list_lock);
    dm_process.generation++;
    if (!module->has_wrapped_launches)
        update_all_pools();
}

/* Under -rdc, CUDA learns of a shared library's files only when the last has been constructed, and
 * that one may not include the header. This library is linked after them all. */
[[gnu::constructor]] static void update_after_dlopen(void) {
    update_all_pools();
}

void dm_unregister_module(const dm_module *module) {
    /* The shared lock may be held for good: by a thread that waits for a kernel that never ends, or
     * by this one, if it exits from a signal handler. */
    if (dm_process.is_exiting || *dm_process.get_in_call_flag())
        return;
    pthread_rwlock_wrlock(&dm_process.module_lock);
    pthread_mutex_lock(&dm_process.list_lock);
    if (dm_process.modules == module)
        dm_process.modules = module->next;
    for (dm_module *each = dm_process.modules; each; each = each->next)
        if (each->next == module)
            each->next = module->next;
    pthread_mutex_unlock(&dm_process.list_lock);
    pthread_rwlock_unlock(&dm_process.module_lock);
}

static dm_status attach_code(dm_code code) {
    if (!code.module && !code.library)
        return DM_ERROR_NULL_ARGUMENT;
    DM_DECLARE_CALL(call);
    DM_TRY(dm_begin_call(&call, DM_ACCESS_POOL));
    DM_TRY(dm_add_attachment(call.heap, code));
    call.entry->gate.has_untracked_launches = true; /* the driver API launches its kernels */
    return DM_OK;
}

dm_status dm_attach_module(CUmodule module) {
    return attach_code((dm_code){.module = module});
}

dm_status dm_attach_library(CUlibrary library) {
    return attach_code((dm_code){.library = library});
}
