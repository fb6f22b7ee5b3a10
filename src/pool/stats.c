#include "stats.h"
#include "checked.h"
#include "incident_log.h"
#include "support/device_memory.h"
#include "workspace.h"

dm_status dm_count_pool(dm_heap *heap, dm_stats *stats, size_t *min_pool_bytes) {
    dm_stats_buffer *const buffer = &heap->workspace->stats;
    dm_range_stats total;
    DM_TRY(dm_flush_quarantine(heap));
    DM_TRY(dm_launch_stats(heap->chunk_count, buffer, heap->stream));
    DM_TRY(dm_copy_and_wait(&total, &buffer->total, sizeof total, heap->stream));

    /* The heap keeps the mark too, because a trim removes the chunks that show it. */
    const dm_u32 touched_chunks = (dm_u32)(total.touched / DM_CHUNK_GRANULES);
    const size_t touched_bytes = dm_get_pool_bytes(touched_chunks, heap->resident_warps);
    if (touched_chunks != 0 && touched_bytes > heap->high_water_bytes)
        heap->high_water_bytes = touched_bytes;

    const dm_u32 used_chunks = heap->chunk_count - (dm_u32)(total.free_suffix / DM_CHUNK_GRANULES);
    *min_pool_bytes = dm_get_pool_bytes(used_chunks, heap->resident_warps);
    *stats = (dm_stats){.pool_bytes = heap->pool_bytes,
                        .usable_bytes = (size_t)heap->chunk_count * DM_CHUNK_BYTES,
                        .live_blocks = total.block_count,
                        .live_bytes = total.used * DM_GRANULE_BYTES,
                        .largest_free_block = total.longest_free * DM_GRANULE_BYTES,
                        .high_water_bytes = heap->high_water_bytes};
    return DM_OK;
}

dm_status dm_count_spilled_bytes(const dm_heap *heap, size_t *bytes) {
    dm_u64 counters[DM_SPILL_COUNTERS * DM_SPILL_COUNTER_WORDS];
    DM_TRY(dm_copy_and_wait(counters, heap->workspace->incidents.spilled_granules, sizeof counters,
                            heap->stream));
    *bytes = 0;
    for (size_t i = 0; i < sizeof counters / sizeof *counters; ++i)
        *bytes += counters[i] * DM_GRANULE_BYTES;
    return DM_OK;
}

dm_status dm_collect_stats(dm_heap *heap, dm_stats *stats) {
    dm_stats counted;
    size_t min_pool_bytes = 0;
    dm_u64 counts[DM_INCIDENT_KINDS];
    DM_TRY(dm_count_pool(heap, &counted, &min_pool_bytes));
    DM_TRY(dm_read_incident_counts(heap, counts));
    DM_TRY(dm_acknowledge_incidents(heap));
    dm_subtract_checked_overhead(heap, &counted);
    counted.failed_requests = counts[DM_INCIDENT_OUT_OF_MEMORY];
    counted.refused_frees = counts[DM_INCIDENT_BAD_FREE];
    *stats = counted;
    return DM_OK;
}
