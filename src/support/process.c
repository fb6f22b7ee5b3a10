#include "process.h"

static bool *get_in_call_flag(void) {
    static thread_local bool is_in_call;
    return &is_in_call;
}

/* A unique symbol: the dynamic linker binds every copy of this library, even one loaded with
 * RTLD_LOCAL, to the first, and never unloads that one. */
dm_process_state dm_process = {.list_lock = PTHREAD_MUTEX_INITIALIZER,
                               .module_lock = PTHREAD_RWLOCK_INITIALIZER,
                               .watch_exit = dm_watch_exit,
                               .start_growth_service = dm_start_growth_service,
                               .get_in_call_flag = get_in_call_flag};
__asm__(".type dm_process_v2, %gnu_unique_object");

const dm_module *dm_find_module(int mode) {
    const dm_module *module = dm_process.modules;
    while (module && module->mode != mode)
        module = module->next;
    return module;
}

/* A forked child has no CUDA context, and none of the threads that may have held a lock. */
static void reset_after_fork(void) {
    pthread_mutex_init(&dm_process.list_lock, NULL);
    pthread_rwlock_init(&dm_process.module_lock, NULL);
    dm_process.entries = NULL;
}

[[gnu::constructor]] static void install_fork_handler(void) {
    pthread_atfork(NULL, NULL, reset_after_fork);
}
