#include "resize.h"
#include "incident_log.h"
#include "modules.h"
#include "stats.h"
#include "support/device_memory.h"
#include "support/driver.h"
#include "workspace.h"

#include <stdlib.h>
#include <sys/param.h>

/* Clears the BUSY and INTERIOR bits past chunk_count in the last region. An empty active chunk is
 * BUSY, and a shrink may have dropped it. Its bit would mean a reservation that never completes. */
static dm_status clear_dropped_chunk_bits(const dm_pool *pool, dm_u32 chunk_count,
                                          CUstream stream) {
    const dm_u32 last_region_chunks = chunk_count % DM_REGION_CHUNKS;
    if (last_region_chunks == 0)
        return DM_OK;
    dm_u64 *const word = &pool->region_bitmaps[chunk_count / DM_REGION_CHUNKS].word;
    const dm_u64 chunk_mask = (1ULL << last_region_chunks) - 1;
    dm_u64 bitmap = 0;
    DM_TRY(dm_copy_and_wait(&bitmap, word, sizeof bitmap, stream));
    bitmap &= (chunk_mask << DM_REGION_CHUNKS) | chunk_mask;
    return dm_copy_and_wait(word, &bitmap, sizeof bitmap, stream);
}

/* Clears the warp slots that name a chunk past chunk_count, whose state will be unmapped. */
static dm_status clear_dropped_slots(const dm_pool *pool, dm_u32 chunk_count, CUstream stream) {
    const size_t bytes = (size_t)((char *)pool->chunks - (char *)pool->slots);
    dm_u64 *const slots = malloc(bytes);
    dm_status status =
        slots ? dm_copy_and_wait(slots, pool->slots, bytes, stream) : DM_ERROR_HOST_MEMORY;
    for (size_t i = 0; status == DM_OK && i < bytes / sizeof *slots; ++i)
        if ((dm_u32)slots[i] > chunk_count)
            slots[i] = 0;
    if (status == DM_OK)
        status = dm_copy_and_wait(pool->slots, slots, bytes, stream);
    free(slots);
    return status;
}

static dm_status zero_between(void *begin, const void *end, CUstream stream) {
    return begin == end
               ? DM_OK
               : dm_enqueue_zero_fill(begin, (size_t)((const char *)end - (char *)begin), stream);
}

/* Prepares the metadata for a change from `from` to `to` chunks, and leaves it valid for both.
 * Summaries and control words are zeroed, which means that nothing is known. */
static dm_status prepare_metadata(const dm_pool *pool, size_t from, size_t to, CUstream stream) {
    DM_TRY(zero_between(pool->control, &pool->control->chunk_count, stream));
    DM_TRY(zero_between(pool->summaries, pool->region_bitmaps, stream));
    if (from == 0)
        DM_TRY(zero_between(pool->slots, pool->chunks, stream));
    if (to <= from)
        return clear_dropped_slots(pool, (dm_u32)to, stream);
    DM_TRY(clear_dropped_chunk_bits(pool, (dm_u32)from, stream));
    DM_TRY(zero_between(pool->region_bitmaps + DM_COUNT_REGIONS(from),
                        pool->region_bitmaps + DM_COUNT_REGIONS(to), stream));
    DM_TRY(zero_between(pool->chunks + from, pool->chunks + to, stream));
    DM_TRY(zero_between(pool->boundary_bitmap + (from * DM_CHUNK_WORDS),
                        pool->boundary_bitmap + (to * DM_CHUNK_WORDS) + DM_BITMAP_PADDING_WORDS,
                        stream));
    return DM_CALL_DRIVER(cuStreamSynchronize(stream));
}

static dm_status publish_size(dm_heap *heap, const dm_pool *descriptor, dm_u64 chunk_count) {
    if (descriptor->growth_channel)
        DM_TRY(dm_copy_and_wait(&descriptor->control->chunk_count.word, &chunk_count,
                                sizeof chunk_count, heap->stream));
    return dm_upload_descriptor(heap, descriptor);
}

/* Makes the pool chunk_count chunks of `storage`, which holds its first kept_count chunks. */
static dm_status switch_size(dm_heap *heap, dm_storage *storage, dm_u32 kept_count,
                             dm_u32 chunk_count, bool is_self_sizing) {
    const dm_pool previous = heap->descriptor;
    dm_pool descriptor = dm_describe_storage(
        storage, is_self_sizing ? storage->layout.reserved_chunk_count : chunk_count);
    descriptor.incidents = &heap->workspace->incidents;
    descriptor.growth_channel = is_self_sizing ? &heap->device_host_page->growth_channel : NULL;
    DM_TRY(dm_extend_storage(storage, chunk_count));
    DM_TRY(dm_remove_unloaded_attachments(heap));
    DM_TRY(prepare_metadata(&descriptor, kept_count, chunk_count, heap->stream));
    const dm_status status = publish_size(heap, &descriptor, chunk_count);
    if (status == DM_OK)
        heap->chunk_count = chunk_count;
    else
        publish_size(heap, &previous, heap->chunk_count);
    return status;
}

static dm_status replace_storage(dm_heap *heap, dm_u32 chunk_count, size_t device_bytes,
                                 bool is_self_sizing) {
    dm_storage storage = {};
    dm_status status = dm_create_storage(&storage, heap->context.device, heap->resident_warps,
                                         chunk_count, device_bytes);
    if (status == DM_OK)
        status = switch_size(heap, &storage, 0, chunk_count, is_self_sizing);
    dm_destroy_storage(status == DM_OK ? &heap->storage : &storage, true);
    if (status == DM_OK)
        heap->storage = storage;
    return status;
}

dm_status dm_set_pool_size(dm_heap *heap, size_t pool_bytes, bool is_self_sizing) {
    size_t free_bytes = 0;
    size_t device_bytes = 0;
    DM_TRY_DRIVER(cuMemGetInfo(&free_bytes, &device_bytes));
    if (pool_bytes > device_bytes)
        return DM_ERROR_POOL_TOO_LARGE;
    dm_u32 chunk_count = dm_fit_chunks(pool_bytes, heap->resident_warps);
    if (is_self_sizing) {
        chunk_count = roundup(chunk_count, DM_REGION_CHUNKS);
        pool_bytes = MAX(pool_bytes, dm_get_pool_bytes(chunk_count, heap->resident_warps));
    }

    pthread_mutex_lock(&heap->growth_service.lock);
    const dm_status status =
        dm_is_storage_resizable(&heap->storage)
            ? switch_size(heap, &heap->storage, heap->chunk_count, chunk_count, is_self_sizing)
            : replace_storage(heap, chunk_count, device_bytes, is_self_sizing);
    dm_shrink_storage(&heap->storage, heap->chunk_count);
    dm_set_mapped_chunk_count(&heap->host_page->growth_channel, heap->chunk_count);
    pthread_mutex_unlock(&heap->growth_service.lock);
    DM_TRY(status);

    if (!is_self_sizing)
        dm_stop_growth_service(&heap->growth_service);
    dm_rotate_incident_log(heap, heap->pool_bytes);
    heap->pool_bytes = pool_bytes;
    return DM_OK;
}

dm_status dm_resize_pool(dm_heap *heap, size_t pool_bytes, bool is_self_sizing) {
    dm_stats stats;
    size_t min_pool_bytes = 0;
    DM_TRY(dm_count_pool(heap, &stats, &min_pool_bytes));
    pool_bytes = MAX(pool_bytes, min_pool_bytes);
    if (!dm_is_storage_resizable(&heap->storage) && stats.live_blocks != 0)
        return pool_bytes > heap->pool_bytes ? DM_ERROR_FIXED_POOL : DM_OK;
    if (pool_bytes == heap->pool_bytes && !dm_is_heap_self_sizing(heap))
        return DM_OK;
    return dm_set_pool_size(heap, pool_bytes, is_self_sizing);
}

dm_status dm_read_pool_size(dm_heap *heap) {
    dm_u64 chunk_count = heap->chunk_count;
    if (dm_is_heap_self_sizing(heap))
        DM_TRY(dm_copy_and_wait(&chunk_count, &heap->descriptor.control->chunk_count.word,
                                sizeof chunk_count, heap->stream));
    if (chunk_count != heap->chunk_count)
        heap->pool_bytes = dm_get_pool_bytes((dm_u32)chunk_count, heap->resident_warps);
    heap->chunk_count = (dm_u32)chunk_count;
    return DM_OK;
}
