/* The drop-in's mode, and its wrapper of the call that resets a context. */
#include "launch_scope.h"
#include "wrap.h"

[[gnu::constructor]] static void enable_drop_in(void) {
    dm_process.is_drop_in = true;
}

/* A file's constructor may run before enable_drop_in, and launch a kernel. */
void dm_link_with_the_flags_of_devmalloc_replace(dm_module *module) {
    enable_drop_in();
    module->has_wrapped_launches = true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */
/* The pool's memory would outlast the context, and the report needs the context. */
DM_WRAP(cudaDeviceReset, (void)) {
    if (dm_find_current_entry())
        dm_shutdown();
    return __real_cudaDeviceReset();
}
/* NOLINTEND(bugprone-reserved-identifier) */
