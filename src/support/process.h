/* The state that all copies of the library in a process share. */
#ifndef DEVMALLOC_SRC_SUPPORT_PROCESS_H
#define DEVMALLOC_SRC_SUPPORT_PROCESS_H

#include "heap.h"
#include "launch_gate.h"

#include <devmalloc/detail/abi/module_entry.h>

#include <pthread.h>

/* Entries are reused and never freed, so their list can be read without a lock. */
typedef struct dm_heap_entry {
    dm_host_page host_page;
    struct dm_heap_entry *next;
    _Atomic dm_u64 context_id; /* 0 while the entry is unused */
    pthread_rwlock_t lock;     /* guards `heap` */
    dm_launch_gate gate;
    dm_heap heap;
} dm_heap_entry;

/* Locks are taken in this order: an entry's, module_lock, list_lock. */
typedef struct dm_process_state {
    pthread_mutex_t list_lock;    /* held to add to either list, and never during a CUDA call */
    pthread_rwlock_t module_lock; /* shared to use the modules, exclusive to remove one */
    _Atomic(dm_heap_entry *) entries;
    _Atomic(dm_module *) modules; /* by descending id */
    _Atomic dm_u64 last_module_id;
    _Atomic dm_u64 generation; /* rises when a module is registered or a pool is created */
    atomic_bool is_exiting;
    atomic_bool is_drop_in; /* pools are created when they are first needed */

    /* These belong to the first copy of the library that was loaded. */
    void (*watch_exit)(void);
    __typeof__(dm_start_growth_service) *start_growth_service;
    bool *(*get_in_call_flag)(void); /* whether the calling thread is inside a host call */
} dm_process_state;

#define dm_process dm_process_v2 /* see module_entry.h */
__attribute__((visibility("default"))) extern dm_process_state dm_process;

/* Returns a module that was built in `mode`, or NULL. The caller holds module_lock. */
const dm_module *dm_find_module(int mode);

/* Installs the exit and abort handlers, once. It is the one reference to a higher layer:
 * api/exit_handlers.c defines it. */
void dm_watch_exit(void);

#define DM_FOR_EACH_ENTRY(entry)                                                                   \
    /* NOLINTNEXTLINE(bugprone-macro-parentheses) */                                               \
    for (dm_heap_entry *entry = dm_process.entries; entry; entry = (entry)->next)

#endif
