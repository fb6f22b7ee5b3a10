#include "address_range.h"
#include "device_memory.h"
#include "driver.h"

#include <devmalloc/detail/abi/pool.h>

#include <stdlib.h>
#include <sys/param.h>

enum {
    /* A mapping has this fraction of the bytes before it: there are few mappings, and little that a
     * trim cannot release. */
    MAPPING_DIVISOR = 4,
    MAX_MAPPING_BYTES = 1 << 30
};

static CUmemAllocationProp make_properties(CUdevice device) {
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}};
}

dm_status dm_query_virtual_memory(CUdevice device, bool *is_supported) {
    int value = 0;
    DM_TRY_DRIVER(cuDeviceGetAttribute(
        &value, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, device));
    *is_supported = value != 0;
    return DM_OK;
}

dm_status dm_allocate_fixed_range(dm_address_range *range, size_t bytes) {
    DM_TRY(dm_allocate_device_memory(&range->fixed_allocation, bytes + DM_CHUNK_BYTES));
    range->base = roundup((size_t)range->fixed_allocation, DM_CHUNK_BYTES);
    range->reserved_bytes = range->backed_bytes = bytes;
    return DM_OK;
}

dm_status dm_reserve_range(dm_address_range *range, CUdevice device, size_t max_bytes,
                           size_t alignment) {
    const CUmemAllocationProp properties = make_properties(device);
    range->device = device;
    DM_TRY_DRIVER(cuMemGetAllocationGranularity(&range->page_bytes, &properties,
                                                CU_MEM_ALLOC_GRANULARITY_RECOMMENDED));
    range->reserved_bytes = roundup(max_bytes, range->page_bytes);
    return DM_CALL_DRIVER(
        cuMemAddressReserve(&range->base, range->reserved_bytes, alignment, 0, 0));
}

dm_status dm_create_memory(CUdevice device, size_t bytes, CUmemGenericAllocationHandle *memory) {
    const CUmemAllocationProp properties = make_properties(device);
    return DM_CALL_DRIVER(cuMemCreate(memory, bytes, &properties, 0));
}

static dm_status add_mapping(dm_address_range *range, size_t end) {
    const size_t preferred_bytes =
        MIN((range->backed_bytes / MAPPING_DIVISOR) + 1, MAX_MAPPING_BYTES);
    const size_t bytes =
        MIN(roundup(preferred_bytes, range->page_bytes), end - range->backed_bytes);
    CUmemGenericAllocationHandle memory = 0;
    DM_TRY(dm_create_memory(range->device, bytes, &memory));
    dm_mapping *const mapping = malloc(sizeof *mapping);
    if (!mapping) {
        dm_driver.cuMemRelease(memory);
        return DM_ERROR_HOST_MEMORY;
    }
    *mapping = (dm_mapping){bytes, memory, false, range->last_mapping};
    range->last_mapping = mapping;
    range->backed_bytes += bytes;
    return DM_OK;
}

dm_status dm_back_range(dm_address_range *range, size_t bytes) {
    if (bytes > range->reserved_bytes)
        return DM_ERROR_POOL_TOO_LARGE;
    while (range->backed_bytes < bytes)
        DM_TRY(add_mapping(range, roundup(bytes, range->page_bytes)));
    return DM_OK;
}

static dm_status grant_access(const dm_address_range *range, size_t start, CUdevice device) {
    const CUmemAccessDesc access = {.location = make_properties(device).location,
                                    .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return DM_CALL_DRIVER(
        cuMemSetAccess(range->base + start, range->backed_bytes - start, &access, 1));
}

/* cudaDeviceEnablePeerAccess does not apply to mapped memory, and CUDA cannot be asked whether the
 * program has called it, so every possible peer gets access. A peer that refuses, as beyond the
 * hardware's limit of peers, does not keep the pool from its own device. */
static void grant_peer_access(const dm_address_range *range, size_t start) {
    int device_count = 0;
    dm_driver.cuDeviceGetCount(&device_count);
    for (CUdevice peer = 0; peer < device_count; ++peer) {
        int can_access = 0;
        if (peer != range->device)
            dm_driver.cuDeviceCanAccessPeer(&can_access, peer, range->device);
        if (can_access)
            grant_access(range, start, peer);
    }
}

dm_status dm_map_range(dm_address_range *range) {
    size_t start = range->backed_bytes;
    for (dm_mapping *mapping = range->last_mapping; mapping && !mapping->is_mapped;
         mapping = mapping->previous) {
        start -= mapping->bytes;
        DM_TRY_DRIVER(cuMemMap(range->base + start, mapping->bytes, 0, mapping->memory, 0));
        dm_driver.cuMemRelease(mapping->memory); /* it now lives as long as its mapping */
        mapping->is_mapped = true;
    }
    if (start == range->backed_bytes)
        return DM_OK;
    DM_TRY(grant_access(range, start, range->device));
    grant_peer_access(range, start);
    return DM_OK;
}

void dm_shrink_range(dm_address_range *range, size_t bytes) {
    while (range->last_mapping && range->backed_bytes - range->last_mapping->bytes >= bytes) {
        dm_mapping *const mapping = range->last_mapping;
        range->last_mapping = mapping->previous;
        range->backed_bytes -= mapping->bytes;
        if (mapping->is_mapped)
            dm_driver.cuMemUnmap(range->base + range->backed_bytes, mapping->bytes);
        else
            dm_driver.cuMemRelease(mapping->memory);
        free(mapping);
    }
}

void dm_destroy_range(dm_address_range *range, bool is_context_alive) {
    dm_shrink_range(range, 0);
    if (range->base && !range->fixed_allocation)
        dm_driver.cuMemAddressFree(range->base, range->reserved_bytes);
    if (is_context_alive)
        dm_free_device_memory(range->fixed_allocation);
    *range = (dm_address_range){};
}
