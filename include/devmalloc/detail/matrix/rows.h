/* Row-pointer matrices. The table and every row are ordinary blocks, so the rows of a warp's lanes
 * are adjacent exactly as if they had been allocated one by one. */
#ifndef DEVMALLOC_DETAIL_MATRIX_ROWS_H
#define DEVMALLOC_DETAIL_MATRIX_ROWS_H

#include "../../devmalloc.h"
#include "../metadata/incident.h"
#include "../platform/math.h"

/* Allocates a table for `entry_count` pointers. It stores no count: its length is that of its
 * block, and the entries past `entry_count` are NULL. */
DM_INLINE void **dm_allocate_table(size_t entry_count) {
    enum { DM_GRANULE_ENTRIES = DM_GRANULE_BYTES / sizeof(void *) };
    const size_t granules = entry_count == 0 ? 1 : ((entry_count - 1) / DM_GRANULE_ENTRIES) + 1;
    void **const table = (void **)dm_malloc(dm_multiply_saturating(granules, DM_GRANULE_BYTES));
    for (size_t i = entry_count; table && i < granules * DM_GRANULE_ENTRIES; i++)
        table[i] = NULL;
    return table;
}

/* Returns the length of `table`, or 0 unless it is a live block, so that a double free does not
 * read it. */
DM_INLINE size_t dm_count_table_entries(const void *table) {
    return table ? dm_usable_size(table) / sizeof(void *) : 0;
}

DM_INLINE void dm_free_table(void **table, size_t rows) {
    DM_NO_UNROLL
    for (size_t i = 0; i < rows; i++)
        dm_free(table[i]);
    dm_free((void *)table);
}

/* Records a failed request and returns true if `bytes` exceeds what the whole pool can have.
 * Allocating row by row would fill the pool temporarily and make other threads' requests fail. */
DM_INLINE bool dm_reject_if_exceeds_pool(size_t bytes) {
    /* A self-sizing pool has at least one region. */
    const bool is_small = bytes <= dm_the_pool.max_data_bytes &&
                          bytes <= (size_t)DM_REGION_GRANULES * DM_GRANULE_BYTES;
    if (is_small || DM_ABI_CALL(dm_ensure_pool_granules)(dm_bytes_to_granules(bytes)))
        return false;
    dm_record_allocation_failure(bytes);
    return true;
}

DM_INLINE void **dm_allocate_rows(size_t rows, size_t row_bytes) {
    if (dm_reject_if_exceeds_pool(dm_multiply_saturating(rows, row_bytes)))
        return NULL;
    void **const table = dm_allocate_table(rows);
    if (!table)
        return NULL;
    size_t allocated_count = 0;
    DM_NO_UNROLL
    for (; allocated_count < rows; allocated_count++) {
        void *const row = dm_malloc(row_bytes);
        if (!row)
            break;
        table[allocated_count] = row;
    }
    if (allocated_count == rows)
        return table;
    dm_free_table(table, allocated_count);
    return NULL;
}

DM_INLINE void dm_free_planes(void ***table, size_t planes) {
    DM_NO_UNROLL
    for (size_t i = 0; i < planes; i++)
        dm_free_table(table[i], dm_count_table_entries((const void *)table[i]));
    dm_free((void *)table);
}

DM_INLINE void ***dm_allocate_planes(size_t planes, size_t rows, size_t row_bytes) {
    if (dm_reject_if_exceeds_pool(
            dm_multiply_saturating(planes, dm_multiply_saturating(rows, row_bytes))))
        return NULL;
    void ***const table = (void ***)dm_allocate_table(planes);
    if (!table)
        return NULL;
    DM_NO_UNROLL
    for (size_t allocated_count = 0; allocated_count < planes; allocated_count++) {
        table[allocated_count] = dm_allocate_rows(rows, row_bytes);
        if (!table[allocated_count]) {
            dm_free_planes(table, allocated_count);
            return NULL;
        }
    }
    return table;
}

#endif
