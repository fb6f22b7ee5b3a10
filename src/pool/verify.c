#include "verify.h"
#include "checked.h"
#include "support/device_memory.h"
#include "support/message.h"
#include "workspace.h"

dm_status dm_verify_pool(dm_heap *heap) {
    dm_verify_result *const device_result = &heap->workspace->verify_result;
    dm_verify_result result;
    DM_TRY(dm_enqueue_zero_fill(device_result, sizeof result, heap->stream));
    DM_TRY(dm_launch_verify(device_result, heap->stream));
    DM_TRY(dm_copy_and_wait(&result, device_result, sizeof result, heap->stream));
    if (result.corrupt_chunk_count == 0)
        return dm_audit_blocks(heap);
    dm_print_corrupt_metadata(&heap->descriptor, heap->chunk_count, result.corrupt_chunk_count,
                              result.last_chunk_index, result.faults);
    return DM_ERROR_HEAP_DAMAGED;
}
