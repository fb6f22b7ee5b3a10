#include "incident_log.h"
#include "support/device_memory.h"
#include "support/driver.h"
#include "support/message.h"
#include "workspace.h"

static void erase_record(dm_heap *heap, int kind) {
    dm_incident_record *const record = &heap->host_page->records[kind];
    *record = (dm_incident_record){};
    heap->incidents.is_seen[kind] = false;
}

dm_status dm_open_incident_log(dm_heap *heap) {
    dm_host_page *const page = heap->host_page;
    for (int kind = 0; kind < DM_INCIDENT_KINDS; ++kind)
        erase_record(heap, kind);
    DM_TRY_DRIVER(cuMemHostRegister(page, sizeof *page,
                                    CU_MEMHOSTREGISTER_DEVICEMAP | CU_MEMHOSTREGISTER_PORTABLE));
    heap->is_host_page_pinned = true;
    CUdeviceptr address = 0;
    DM_TRY_DRIVER(cuMemHostGetDevicePointer(&address, page, 0));
    heap->device_host_page = dm_convert_to_pointer(address);
    const dm_incidents incidents = {.records = heap->device_host_page->records};
    return dm_copy_and_wait(&heap->workspace->incidents, &incidents, sizeof incidents,
                            heap->stream);
}

static const dm_growth_channel *get_growth_channel(const dm_heap *heap) {
    return dm_is_heap_self_sizing(heap) ? &heap->host_page->growth_channel : NULL;
}

static bool read_record(const dm_heap *heap, int kind, dm_incident *incident) {
    const dm_incident_record *const record = &heap->host_page->records[kind];
    /* Acquires from dm_close_incident. */
    if (heap->pool_bytes == 0 || !__atomic_load_n(&record->complete, __ATOMIC_ACQUIRE))
        return false;
    *incident = record->incident;
    if (incident->pool_bytes == 0)
        incident->pool_bytes = dm_get_current_pool_bytes(heap);
    return true;
}

/* Lets kernels record the next incident of `kind`, which may be the one that ends the program. */
static dm_status clear_record(dm_heap *heap, int kind) {
    static_assert(DM_RECORD_EMPTY == 0);
    DM_TRY(dm_enqueue_zero_fill(&heap->workspace->incidents.stages[kind], sizeof(dm_u64),
                                heap->stream));
    erase_record(heap, kind);
    return DM_CALL_DRIVER(cuStreamSynchronize(heap->stream));
}

dm_status dm_read_incident_counts(const dm_heap *heap, dm_u64 counts[DM_INCIDENT_KINDS]) {
    return dm_copy_and_wait(counts, heap->workspace->incidents.counts,
                            DM_INCIDENT_KINDS * sizeof *counts, heap->stream);
}

dm_status dm_acknowledge_incidents(dm_heap *heap) {
    for (int kind = 0; kind < DM_FIRST_CHECKED_INCIDENT; ++kind) {
        dm_incident_record *const first = &heap->incidents.first[kind];
        dm_incident incident;
        if (!read_record(heap, kind, &incident))
            continue;
        if (!first->complete)
            *first = (dm_incident_record){.incident = incident, .complete = 1};
        DM_TRY(clear_record(heap, kind));
    }
    return DM_OK;
}

/* The resize has already happened, so a record that cannot be cleared stays the first. */
void dm_rotate_incident_log(dm_heap *heap, size_t previous_bytes) {
    for (int kind = 0; kind < DM_INCIDENT_KINDS; ++kind) {
        dm_incident_record *const record = &heap->host_page->records[kind];
        if (kind < DM_FIRST_CHECKED_INCIDENT)
            heap->incidents.first[kind].complete = 0;
        if (record->complete && record->incident.pool_bytes == 0)
            record->incident.pool_bytes = previous_bytes;
        if (heap->incidents.is_seen[kind])
            clear_record(heap, kind);
    }
}

bool dm_take_first_incident(dm_heap *heap, dm_incident_kind kind, dm_incident *incident) {
    if ((int)kind < DM_FIRST_CHECKED_INCIDENT && heap->incidents.first[kind].complete) {
        *incident = heap->incidents.first[kind].incident;
        return true;
    }
    if (!read_record(heap, (int)kind, incident))
        return false;
    heap->incidents.is_seen[kind] = true;
    return true;
}

/* A checked build records a bad free a second time, under a kind that says more. */
static bool has_detailed_bad_free(const dm_heap *heap) {
    dm_incident incident;
    return read_record(heap, DM_INCIDENT_DOUBLE_FREE, &incident) ||
           read_record(heap, DM_INCIDENT_INTERIOR_FREE, &incident) ||
           read_record(heap, DM_INCIDENT_SCRATCH_FREE, &incident) ||
           read_record(heap, DM_INCIDENT_FOREIGN_FREE, &incident);
}

void dm_print_unreported_incidents(dm_heap *heap, int first_kind) {
    for (int kind = first_kind; kind < DM_INCIDENT_KINDS; ++kind) {
        dm_incident incident;
        if (kind == DM_INCIDENT_BAD_FREE && has_detailed_bad_free(heap))
            continue;
        if (heap->incidents.is_seen[kind] || !read_record(heap, kind, &incident))
            continue;
        heap->incidents.is_seen[kind] = true;
        dm_print_incident((dm_incident_kind)kind, &incident, get_growth_channel(heap));
    }
}
