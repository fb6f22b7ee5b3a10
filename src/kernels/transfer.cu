#include "kernel.h"
#include "transfer.h"

#include <devmalloc/matrix.h>

/* Each kernel uses the members that its launch function names. */
typedef struct transfer_arguments {
    dm_device_rows rows;
    void *block;
    size_t bytes;
    size_t *lengths;
    dm_u64 *result;
    bool is_upload;
} transfer_arguments;

static dm_status launch_transfer(const void *kernel, size_t item_count,
                                 transfer_arguments arguments, CUstream stream) {
    const size_t max_threads = DM_FULL_GRID_THREADS;
    const size_t thread_count = item_count < max_threads ? item_count : max_threads;
    return thread_count == 0 ? DM_OK
                             : dm_launch_kernel(kernel, (dm_u32)thread_count, &arguments, stream);
}

static transfer_arguments make_arguments(dm_device_rows rows, dm_u64 *result) {
    transfer_arguments arguments = {};
    arguments.rows = rows;
    arguments.result = result;
    return arguments;
}

DM_INLINE size_t get_row_bytes(dm_device_rows rows, size_t row_index) {
    return rows.offsets[row_index + 1] - rows.offsets[row_index];
}

DM_INLINE size_t get_pool_offset(const void *address) {
    return (size_t)address - (size_t)dm_the_pool.data;
}

/* Returns whether `address` is reserved for a self-sizing pool, and has no metadata yet. */
DM_INLINE bool is_unmapped(const void *address) {
    return get_pool_offset(address) < dm_the_pool.max_data_bytes &&
           get_pool_offset(address) >= dm_read_pool_bytes();
}

/* Frees a pointer that the host has passed, which may be any value. */
DM_INLINE void free_host_pointer(void *pointer) {
    if (is_unmapped(pointer))
        dm_record_bad_free(pointer);
    else
        dm_free(pointer);
}

/* Returns how many bytes may be read at `address`: up to the end of the block that starts there,
 * else up to the end of the pool. Returns outside_bytes if the address is not in the pool. */
DM_INLINE size_t get_readable_bytes(const void *address, size_t outside_bytes) {
    if (get_pool_offset(address) >= dm_the_pool.max_data_bytes)
        return outside_bytes;
    if (is_unmapped(address))
        return 0;
    const size_t block_bytes = dm_usable_size(address);
    return block_bytes != 0 ? block_bytes : dm_read_pool_bytes() - get_pool_offset(address);
}

DM_INLINE bool is_table_readable(dm_device_rows rows) {
    return rows.row_count <=
           get_readable_bytes((const void *)rows.table, DM_SIZE_MAX) / sizeof(void *);
}

DM_KERNEL(allocate_block, transfer_arguments) {
    *arguments.result = (dm_u64)dm_malloc(arguments.bytes);
}

dm_status dm_launch_allocate_block(size_t bytes, dm_u64 *result, CUstream stream) {
    transfer_arguments arguments = {};
    arguments.bytes = bytes;
    arguments.result = result;
    return launch_transfer((const void *)allocate_block, 1, arguments, stream);
}

DM_KERNEL(allocate_table, transfer_arguments) {
    *arguments.result = dm_reject_if_exceeds_pool(arguments.bytes)
                            ? 0
                            : (dm_u64)dm_allocate_table(arguments.rows.row_count);
}

dm_status dm_launch_allocate_table(size_t row_count, size_t total_bytes, dm_u64 *result,
                                   CUstream stream) {
    transfer_arguments arguments = {};
    arguments.rows.row_count = row_count;
    arguments.bytes = total_bytes;
    arguments.result = result;
    return launch_transfer((const void *)allocate_table, 1, arguments, stream);
}

DM_KERNEL(allocate_rows, transfer_arguments) {
    DM_FOR_EACH(i, arguments.rows.row_count) {
        arguments.rows.table[i] = dm_malloc(get_row_bytes(arguments.rows, i));
    }
    DM_FOR_EACH(i, arguments.rows.row_count) {
        if (!arguments.rows.table[i])
            dm_store_relaxed(arguments.result, 1);
    }
}

dm_status dm_launch_allocate_rows(dm_device_rows rows, dm_u64 *result, CUstream stream) {
    return launch_transfer((const void *)allocate_rows, rows.row_count,
                           make_arguments(rows, result), stream);
}

DM_KERNEL(free_block, transfer_arguments) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    free_host_pointer(arguments.result ? (void *)*arguments.result : arguments.block);
}

dm_status dm_launch_free_block(void *block, CUstream stream) {
    transfer_arguments arguments = {};
    arguments.block = block;
    return launch_transfer((const void *)free_block, 1, arguments, stream);
}

dm_status dm_launch_free_result(dm_u64 *result, CUstream stream) {
    transfer_arguments arguments = {};
    arguments.result = result;
    return launch_transfer((const void *)free_block, 1, arguments, stream);
}

DM_KERNEL(free_rows, transfer_arguments) {
    const void *const table = (const void *)arguments.rows.table;
    const size_t row_count = is_unmapped(table) ? 0 : dm_count_table_entries(table);
    DM_FOR_EACH(i, row_count) {
        free_host_pointer(arguments.rows.table[i]);
    }
}

dm_status dm_launch_free_rows(void **table, CUstream stream) {
    transfer_arguments arguments = {};
    arguments.rows.table = table;
    return launch_transfer((const void *)free_rows, DM_FULL_GRID_THREADS, arguments, stream);
}

DM_KERNEL(validate_rows, transfer_arguments) {
    const dm_device_rows rows = arguments.rows;
    const bool is_readable = is_table_readable(rows);
    DM_FOR_EACH(i, rows.row_count) {
        if (!is_readable || get_row_bytes(rows, i) > get_readable_bytes(rows.table[i], 0))
            dm_store_relaxed(arguments.result, 1);
    }
}

dm_status dm_launch_validate_rows(dm_device_rows rows, dm_u64 *result, CUstream stream) {
    return launch_transfer((const void *)validate_rows, rows.row_count,
                           make_arguments(rows, result), stream);
}

/* A string that is missing or unterminated gets a length that validate_rows then rejects. */
DM_KERNEL(measure_strings, transfer_arguments) {
    const bool is_readable = is_table_readable(arguments.rows);
    DM_FOR_EACH(i, arguments.rows.row_count) {
        const char *const text = is_readable ? (const char *)arguments.rows.table[i] : NULL;
        const size_t max_length = text ? get_readable_bytes(text, 0) : 0;
        size_t length = 0;
        while (length < max_length && text[length] != '\0')
            length++;
        arguments.lengths[i] = length;
    }
}

dm_status dm_launch_measure_strings(void **table, size_t row_count, size_t *lengths,
                                    CUstream stream) {
    transfer_arguments arguments = {};
    arguments.rows.table = table;
    arguments.rows.row_count = row_count;
    arguments.lengths = lengths;
    return launch_transfer((const void *)measure_strings, row_count, arguments, stream);
}

/* Returns the last row, from first_row on, that begins at or before `offset` of the packed rows. */
DM_INLINE size_t find_row(dm_device_rows rows, size_t first_row, size_t offset) {
    size_t end_row = rows.row_count;
    if (rows.offsets[first_row + 1] > offset)
        return first_row;
    while (end_row - first_row > 1) {
        const size_t middle_row = first_row + ((end_row - first_row) / 2);
        if (rows.offsets[middle_row] <= offset)
            first_row = middle_row;
        else
            end_row = middle_row;
    }
    return first_row;
}

typedef struct __attribute__((aligned(16), may_alias)) copy_unit {
    dm_u64 words[2];
} copy_unit;

DM_INLINE void copy_segment(char *destination, const char *source, size_t bytes) {
    if (bytes == sizeof(copy_unit) && ((size_t)destination | (size_t)source) % bytes == 0) {
        *(copy_unit *)(void *)destination = *(const copy_unit *)(const void *)source;
        return;
    }
    for (size_t i = 0; i < bytes; ++i)
        destination[i] = source[i];
}

/* A thread copies one unit of the packed rows at a time, so rows of any sizes load all threads
 * evenly. CUB's batched copy would read and clear the program's last error. */
DM_KERNEL(copy_rows, transfer_arguments) {
    const dm_device_rows rows = arguments.rows;
    size_t row_index = 0;
    DM_FOR_EACH(unit_index, (arguments.bytes + sizeof(copy_unit) - 1) / sizeof(copy_unit)) {
        const size_t unit_end = (unit_index + 1) * sizeof(copy_unit);
        size_t offset = unit_index * sizeof(copy_unit);
        while (offset < unit_end && offset < arguments.bytes) {
            row_index = find_row(rows, row_index, offset);
            const size_t row_end = rows.offsets[row_index + 1];
            const size_t bytes = (row_end < unit_end ? row_end : unit_end) - offset;
            char *const in_row = (char *)rows.table[row_index] + (offset - rows.offsets[row_index]);
            char *const in_packed = rows.packed + offset;
            copy_segment(arguments.is_upload ? in_row : in_packed,
                         arguments.is_upload ? in_packed : in_row, bytes);
            offset += bytes;
        }
    }
}

dm_status dm_launch_copy_rows(dm_device_rows rows, size_t total_bytes, bool is_upload,
                              CUstream stream) {
    transfer_arguments arguments = make_arguments(rows, NULL);
    arguments.bytes = total_bytes;
    arguments.is_upload = is_upload;
    return launch_transfer((const void *)copy_rows,
                           (total_bytes + sizeof(copy_unit) - 1) / sizeof(copy_unit), arguments,
                           stream);
}
