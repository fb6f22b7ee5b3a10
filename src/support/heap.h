/* The host's state of one CUDA context and its pool. */
#ifndef DEVMALLOC_SRC_SUPPORT_HEAP_H
#define DEVMALLOC_SRC_SUPPORT_HEAP_H

#include "context.h"
#include "growth_service.h"

#include <devmalloc/detail/abi/checked_state.h>

enum { DM_MIN_POOL_BYTES = 1 << 20, DM_HOST_PAGE_ALIGNMENT = 1 << 16 };

/* Pinned host memory that kernels write. Reading it takes no CUDA call, so it works after a fault.
 * It has whole pages to itself, because CUDA pins by page. */
typedef struct dm_host_page {
    alignas(DM_HOST_PAGE_ALIGNMENT) dm_incident_record records[DM_INCIDENT_KINDS];
    dm_growth_channel growth_channel;
} dm_host_page;

typedef struct dm_incident_log {
    bool is_seen[DM_INCIDENT_KINDS]; /* the program or its user knows of the kind's record */
    dm_incident_record first[DM_FIRST_CHECKED_INCIDENT]; /* records cleared for later incidents */
} dm_incident_log;

/* The descriptor of a module that was loaded at run time. */
typedef struct dm_attachment {
    void *descriptor;
    struct dm_attachment *next;
} dm_attachment;

/* The context's cudaLimitMallocHeapSize, in a drop-in program. */
typedef struct dm_heap_limit {
    size_t requested_bytes; /* what the program has set, or 0 */
    size_t cuda_bytes;      /* what CUDA last reported, which it may have rounded or clamped */
    bool is_pending;        /* the pool has yet to be resized for it */
} dm_heap_limit;

/* The context's cudaLimitStackSize, in a drop-in program. The sizes are 0 until it is raised. */
typedef struct dm_stack_limit {
    size_t program_bytes, cuda_bytes;
    dm_u64 last_module_id; /* the modules up to this one have been considered */
} dm_stack_limit;

typedef struct dm_heap {
    /* These outlive a pool. */
    dm_context context;
    dm_host_page *host_page;
    dm_heap_limit limit;
    dm_stack_limit stack_limit;
    bool has_printed_launch_failure;

    /* Kernels may raise the size of a self-sizing pool; these are from the last synchronization. */
    size_t pool_bytes; /* 0 while there is no pool */
    dm_u32 chunk_count;
    dm_u32 resident_warps;
    size_t high_water_bytes;
    dm_pool descriptor;
    dm_storage storage;
    dm_growth_service growth_service;
    CUstream stream; /* non-blocking, so that a pool can be created during a graph capture */
    struct dm_workspace *workspace;
    dm_u64 workspace_id;      /* CUDA's buffer id, by which a lost context is detected */
    dm_u64 busy_result_words; /* a bit for each of the workspace's; atomic */
    bool is_host_page_pinned;
    dm_host_page *device_host_page; /* the address that kernels use for host_page */

    dm_u64 last_module_id; /* the modules up to this one have the descriptor */
    dm_attachment *attachments;
    dm_incident_log incidents;
    int mode; /* DM_MODE_EITHER until code of one mode has the pool */
    dm_checks *checks;
    bool has_printed_mixed_builds, has_printed_leaks, has_printed_report;
} dm_heap;

static inline bool dm_is_heap_self_sizing(const dm_heap *heap) {
    return heap->descriptor.growth_channel != NULL;
}

/* Includes growth since the last synchronization. Calls no CUDA, so that it works after a fault. */
static inline size_t dm_get_current_pool_bytes(const dm_heap *heap) {
    if (!dm_is_heap_self_sizing(heap))
        return heap->pool_bytes;
    return dm_get_pool_bytes(dm_get_mapped_chunk_count(&heap->host_page->growth_channel),
                             heap->resident_warps);
}

#endif
