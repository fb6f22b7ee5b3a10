#include "storage.h"
#include "device_memory.h"

#include <sys/param.h>

enum { BLOCKS_ALIGNMENT = 1 << 30 };

dm_status dm_create_storage(dm_storage *storage, CUdevice device, dm_u32 resident_warps,
                            dm_u32 chunk_count, size_t device_bytes) {
    bool has_virtual_memory = false;
    DM_TRY(dm_query_virtual_memory(device, &has_virtual_memory));
    const dm_u32 reserved_count =
        has_virtual_memory ? (dm_u32)roundup(device_bytes / DM_CHUNK_BYTES, DM_REGION_CHUNKS)
                           : chunk_count;
    storage->layout = dm_make_layout(reserved_count, resident_warps);
    for (int part = 0; part < DM_PART_COUNT; ++part) {
        const size_t bytes = dm_get_part_bytes(&storage->layout, part, reserved_count);
        DM_TRY(has_virtual_memory ? dm_reserve_range(&storage->parts[part], device, bytes,
                                                     part == DM_PART_BLOCKS ? BLOCKS_ALIGNMENT : 0)
                                  : dm_allocate_fixed_range(&storage->parts[part], bytes));
    }
    return DM_OK;
}

/* All memory is allocated before any is mapped, so that a lack of it is undone without unmapping,
 * which may wait for kernels. */
dm_status dm_extend_storage(dm_storage *storage, dm_u32 chunk_count) {
    size_t previous_bytes[DM_PART_COUNT];
    dm_status status = DM_OK;
    for (int part = 0; part < DM_PART_COUNT; ++part) {
        previous_bytes[part] = storage->parts[part].backed_bytes;
        if (status == DM_OK)
            status = dm_back_range(&storage->parts[part],
                                   dm_get_part_bytes(&storage->layout, part, chunk_count));
    }
    for (int part = 0; part < DM_PART_COUNT && status == DM_OK; ++part)
        status = dm_map_range(&storage->parts[part]);
    for (int part = 0; part < DM_PART_COUNT && status != DM_OK; ++part)
        dm_shrink_range(&storage->parts[part], previous_bytes[part]);
    return status;
}

void dm_shrink_storage(dm_storage *storage, dm_u32 chunk_count) {
    for (int part = 0; part < DM_PART_COUNT; ++part)
        dm_shrink_range(&storage->parts[part],
                        dm_get_part_bytes(&storage->layout, part, chunk_count));
}

void dm_destroy_storage(dm_storage *storage, bool is_context_alive) {
    for (int part = 0; part < DM_PART_COUNT; ++part)
        dm_destroy_range(&storage->parts[part], is_context_alive);
}

dm_pool dm_describe_storage(const dm_storage *storage, dm_u32 max_chunk_count) {
    char *addresses[DM_PART_COUNT];
    for (int part = 0; part < DM_PART_COUNT; ++part)
        addresses[part] = dm_convert_to_pointer(storage->parts[part].base);
    return dm_make_descriptor(&storage->layout, addresses, max_chunk_count);
}
