/* Diagnoses and records faults in checked blocks. `call_site` is the site index of the call that
 * detected the fault. */
#ifndef DEVMALLOC_DETAIL_CHECKED_REPORT_H
#define DEVMALLOC_DETAIL_CHECKED_REPORT_H

#include "../metadata/chunk.h"
#include "../metadata/incident.h"
#include "block.h"

/* Adds `call_site` to `incident`, and the header's fields of the block at granule `first` unless
 * that is DM_INVALID_GRANULE. */
DM_NOINLINE void dm_describe_incident(dm_incident *incident, dm_u64 first, dm_u32 call_site) {
    dm_read_site(call_site, &incident->call);
    if (first == DM_INVALID_GRANULE)
        return;
    const dm_guarded_block block = dm_read_guarded_block(first);
    if (!dm_is_header_valid(block))
        return;
    incident->bytes = dm_get_requested_bytes(block);
    incident->origin.known = true;
    incident->origin.block = dm_get_block_data(block);
    incident->origin.place = dm_get_allocating_thread(block);
    dm_read_site(dm_get_site_index(block), &incident->origin.site);
}

DM_NOINLINE void dm_report_fault(dm_incident_kind kind, const void *address, dm_u64 first,
                                 dm_u32 call_site) {
    dm_incident *const incident = dm_open_incident(dm_get_lane_bit(), kind, 0, address);
    if (incident)
        dm_describe_incident(incident, first, call_site);
    dm_close_incident(kind, incident);
}

/* Returns the first granule of the core block that contains `granule`, or DM_INVALID_GRANULE. */
DM_NOINLINE dm_u64 dm_find_enclosing_block(dm_u64 granule) {
    dm_u32 word = dm_get_word_index(granule);
    dm_u64 lower_mask =
        dm_pack_u64((2 * dm_get_granule_bit(granule)) - 1, dm_get_granule_bit(granule) - 1);
    DM_NO_UNROLL
    for (;; word--, lower_mask = ~0ULL) {
        const dm_u64 boundaries = dm_load_relaxed(&dm_the_pool.boundary_bitmap[word]) & lower_mask;
        if (dm_get_low32(boundaries) > dm_get_high32(boundaries))
            return ((dm_u64)word * DM_WORD_GRANULES) + dm_find_msb(dm_get_low32(boundaries));
        const bool at_chunk_start = word % DM_CHUNK_WORDS == 0;
        if (boundaries != 0 ||
            (at_chunk_start && (word == 0 || !dm_begins_inside_block(word / DM_CHUNK_WORDS))))
            return DM_INVALID_GRANULE;
        while (at_chunk_start && word > DM_CHUNK_WORDS &&
               dm_is_interior_chunk((word / DM_CHUNK_WORDS) - 1))
            word -= DM_CHUNK_WORDS;
    }
}

DM_INLINE const unsigned char *dm_find_corrupt_rear_byte(dm_guarded_block block) {
    return dm_find_corrupt_byte(dm_get_block_data(block) + dm_get_requested_bytes(block),
                                dm_get_block_end(block));
}

/* Reports the corrupt header at granule `first`. The cause is an overrun of the nearest lower block
 * with a valid header if that block's rear guard is corrupt, and otherwise an underrun. */
DM_NOINLINE void dm_report_corrupt_header(dm_u64 first, dm_u32 call_site) {
    dm_incident_kind kind = DM_INCIDENT_UNDERRUN;
    const void *address = dm_get_header(first);
    dm_u64 faulty_block = DM_INVALID_GRANULE;
    DM_NO_UNROLL
    while (first != 0 && (first = dm_find_enclosing_block(first - 1)) != DM_INVALID_GRANULE) {
        const dm_guarded_block previous = dm_read_guarded_block(first);
        if (!dm_is_header_valid(previous))
            continue;
        const unsigned char *const corrupt_byte = dm_find_corrupt_rear_byte(previous);
        if (corrupt_byte) {
            kind = dm_is_freed(previous) ? DM_INCIDENT_WRITE_AFTER_FREE : DM_INCIDENT_OVERRUN;
            address = corrupt_byte;
            faulty_block = first;
        }
        break;
    }
    dm_report_fault(kind, address, faulty_block, call_site);
}

/* Reports corrupt guards of a live block. Returns whether both guards are intact. */
DM_INLINE bool dm_verify_guards(dm_guarded_block block, dm_u32 call_site) {
    const unsigned char *const front_fault =
        dm_find_corrupt_byte(dm_get_front_guard(block), dm_get_block_data(block));
    const unsigned char *const rear_fault = dm_find_corrupt_rear_byte(block);
    if (front_fault)
        DM_ABI_CALL(dm_report_fault)(DM_INCIDENT_UNDERRUN, front_fault, block.first, call_site);
    if (rear_fault)
        DM_ABI_CALL(dm_report_fault)(DM_INCIDENT_OVERRUN, rear_fault, block.first, call_site);
    return !front_fault && !rear_fault;
}

/* Reports writes to a quarantined block. */
DM_INLINE void dm_verify_poison(dm_guarded_block block, dm_u32 call_site) {
    if (!dm_is_header_valid(block)) {
        DM_ABI_CALL(dm_report_corrupt_header)(block.first, call_site);
        return;
    }
    const unsigned char *const corrupt_byte =
        dm_find_corrupt_byte(dm_get_front_guard(block), dm_get_poison_end(block));
    if (corrupt_byte)
        DM_ABI_CALL(dm_report_fault)(DM_INCIDENT_WRITE_AFTER_FREE, corrupt_byte, block.first,
                                     call_site);
}

/* Reports a free of the scratch block at granule `first` by dm_free or by another thread. */
DM_NOINLINE void dm_report_bad_scratch_free(const void *pointer, dm_u64 first, dm_u32 call_site) {
    dm_report_fault(DM_INCIDENT_SCRATCH_FREE, pointer, first, call_site);
    dm_record_bad_free(pointer);
}

/* Reports why `pointer` is not a live block. An invalid pointer also counts as
 * DM_INCIDENT_BAD_FREE. */
DM_NOINLINE void dm_report_bad_free(const void *pointer, dm_u32 call_site) {
    const dm_u64 offset = (dm_u64)pointer - (dm_u64)dm_the_pool.data;
    const dm_u64 granule = offset / DM_GRANULE_BYTES;
    const bool in_pool = offset < dm_read_pool_bytes();
    const dm_u64 enclosing = in_pool ? dm_find_enclosing_block(granule) : DM_INVALID_GRANULE;
    /* A block that was evicted from the quarantine keeps its header until the memory is reused. */
    const bool may_be_evicted =
        in_pool && enclosing == DM_INVALID_GRANULE && granule >= DM_FRONT_GRANULES;
    dm_u64 first = may_be_evicted ? granule - DM_FRONT_GRANULES : enclosing;
    dm_incident_kind kind = DM_INCIDENT_FOREIGN_FREE;
    if (first != DM_INVALID_GRANULE) {
        const dm_guarded_block block = dm_read_guarded_block(first);
        const bool valid = dm_is_header_valid(block);
        if (valid && dm_get_block_data(block) == pointer)
            kind = DM_INCIDENT_DOUBLE_FREE;
        else if (may_be_evicted)
            first = DM_INVALID_GRANULE;
        else
            kind = valid ? DM_INCIDENT_INTERIOR_FREE : DM_INCIDENT_UNDERRUN;
    }
    if (kind == DM_INCIDENT_UNDERRUN) {
        dm_report_corrupt_header(first, call_site);
        return;
    }
    dm_report_fault(kind, pointer, first, call_site);
    dm_record_bad_free(pointer);
}

#endif
