/* The host thread that maps memory for a self-sizing pool while its kernels wait.
 *
 * Whatever call the program is in may be waiting for such a kernel. The thread therefore takes none
 * of the library's other locks, has no current context, and makes only virtual memory calls. */
#ifndef DEVMALLOC_SRC_SUPPORT_GROWTH_SERVICE_H
#define DEVMALLOC_SRC_SUPPORT_GROWTH_SERVICE_H

#include "storage.h"

#include <devmalloc/detail/abi/growth_channel.h>

#include <pthread.h>

enum { DM_INITIAL_REGION_COUNT = 48, DM_GROWTH_TIMEOUT_SECONDS = 5 };

/* All zero is a service that is not running. */
typedef struct dm_growth_service {
    pthread_mutex_t lock; /* guards *storage, the channel's reply and must_stop */
    pthread_cond_t stop_condition;
    pthread_t thread;
    bool is_running, must_stop;
    dm_storage *storage;
    dm_growth_channel *channel;
} dm_growth_service;

/* Starts the thread. Call it through dm_process, so that its code is never unloaded. */
dm_status dm_start_growth_service(dm_growth_service *service, dm_storage *storage,
                                  dm_growth_channel *channel);

/* Joins the thread, if it is running. */
void dm_stop_growth_service(dm_growth_service *service);

/* Tells kernels that chunk_count chunks are mapped. The caller holds the service's lock. */
void dm_set_mapped_chunk_count(dm_growth_channel *channel, dm_u32 chunk_count);
dm_u32 dm_get_mapped_chunk_count(const dm_growth_channel *channel);

#endif
