/* Each CUDA call and each host allocation of an operation fails in turn. The operation must then
 * either succeed in full, or name the cause and leave the pool and all resources as they were. */
#include "program.h"

#include <string.h>

enum { BLOCK_BYTES = 100000, ROW_COUNT = 3 };

static const char *const strings[ROW_COUNT] = {"one", "", "three"};
static fake_file attached_file;
static char **table; /* of `strings`, in the pool */
static void *result;

typedef struct operation {
    dm_status (*run)(void);
    void (*undo)(void); /* checks a success, and restores the state before it */
} operation;

typedef struct snapshot {
    dm_status status;
    dm_stats stats;
    fake_resources resources;
} snapshot;

static snapshot take_snapshot(void) {
    snapshot taken = {};
    taken.status = dm_get_stats(&taken.stats);
    taken.resources = fake_count_resources();
    return taken;
}

static void assert_unchanged(snapshot before, const char *failed_name) {
    const snapshot after = take_snapshot();
    cr_assert(after.status == before.status && after.stats.pool_bytes == before.stats.pool_bytes &&
                  after.stats.live_bytes == before.stats.live_bytes &&
                  after.stats.refused_frees == 0,
              "the pool differs after a failure of %s", failed_name);
    cr_assert(are_resources_equal(after.resources, before.resources),
              "a leak after a failure of %s", failed_name);
    if (program_file.is_checked)
        return; /* the program's kernel is a normal build */
    void *const block = allocate_block(48);
    cr_assert((block != NULL) == (before.status == DM_OK),
              "a wrong descriptor after a failure of %s", failed_name);
    if (block) {
        cr_assert(get_pool_stats().live_blocks == before.stats.live_blocks + 1, "%s", failed_name);
        free_block(block);
    }
}

/* Returns how many of the injected failures the operation has reported. */
static unsigned inject_each(operation tested, CUresult error, dm_status expected_status) {
    unsigned reported_count = 0;
    for (unsigned skip_count = 0;; ++skip_count) {
        const snapshot before = take_snapshot();
        fake_inject_failure(skip_count, error);
        const dm_status status = tested.run();
        const char *const failed_name = fake_end_injection();
        cr_assert(status == DM_OK || (failed_name && status == expected_status),
                  "%s after a failure of %s", dm_status_string(status),
                  failed_name ? failed_name : "nothing");
        if (status == DM_OK && tested.undo)
            tested.undo();
        else
            assert_unchanged(before, failed_name ? failed_name : "nothing");
        reported_count += status != DM_OK;
        if (!failed_name)
            return reported_count;
    }
}

static void check_operation(operation tested, bool allocates_host_memory) {
    cr_assert(inject_each(tested, CUDA_ERROR_UNKNOWN, DM_ERROR_CUDA) != 0);
    cr_assert(inject_each(tested, CUDA_ERROR_OUT_OF_MEMORY, DM_ERROR_POOL_TOO_LARGE) != 0);
    cr_assert((inject_each(tested, CUDA_SUCCESS, DM_ERROR_HOST_MEMORY) != 0) ==
              allocates_host_memory);
}

static void check_on_used_pool(operation tested, bool allocates_host_memory) {
    start_program();
    ASSERT_DM(dm_init(6 * MIB));
    ASSERT_DM(dm_attach_module((CUmodule)&attached_file));
    ASSERT_DM(dm_upload_strings(&table, NULL, strings, ROW_COUNT, NULL));
    const void *const block = allocate_block(BLOCK_BYTES);
    check_operation(tested, allocates_host_memory);
    allocation_request request = {.bytes = 48};
    launch_kernel(create_allocating_kernel(&attached_file), &request, NULL);
    cr_assert(request.block && is_block_intact(block, BLOCK_BYTES) &&
              strcmp(table[2], "three") == 0);
    ASSERT_DM(dm_check_heap());
    ASSERT_DM(dm_shutdown());
    cr_assert(are_resources_equal(fake_count_resources(), (fake_resources){}));
}

static dm_status init_pool(void) {
    return dm_init(6 * MIB);
}

static void undo_init(void) {
    cr_assert(program_file.is_checked || allocate_block(5 * MIB) != NULL);
    ASSERT_DM(dm_shutdown());
    cr_assert(are_resources_equal(fake_count_resources(), (fake_resources){}));
}

static dm_status init_self_sizing_pool(void) {
    return dm_init(0);
}

Test(failures, init_self_sizing) {
    start_program();
    check_operation((operation){init_self_sizing_pool, undo_init}, true);
}

Test(failures, init) {
    fake_config.has_peer_access = true;
    start_program();
    check_operation((operation){init_pool, undo_init}, true);
}

Test(failures, init_without_virtual_memory) {
    fake_config.lacks_virtual_memory = true;
    start_program();
    check_operation((operation){init_pool, undo_init}, false);
}

Test(failures, init_of_a_checked_pool_in_a_green_context) {
    program_file.is_checked = true;
    start_program();
    fake_create_green_context(0);
    check_operation((operation){init_pool, undo_init}, true);
}

static void undo_shutdown(void) {
    cr_assert(are_resources_equal(fake_count_resources(), (fake_resources){}) &&
              !allocate_block(48));
    ASSERT_DM(init_pool());
}

Test(failures, shutdown) {
    start_program();
    ASSERT_DM(init_pool());
    check_operation((operation){dm_shutdown, undo_shutdown}, false);
}

static dm_status grow_pool(void) {
    return dm_grow(12 * MIB);
}

static void undo_trim(void) {
    cr_assert(get_pool_stats().pool_bytes < 6 * MIB);
    ASSERT_DM(dm_grow(6 * MIB));
}

static void undo_grow(void) {
    cr_assert(get_pool_stats().pool_bytes == 12 * MIB);
    ASSERT_DM(dm_trim());
    undo_trim();
}

Test(failures, grow) {
    check_on_used_pool((operation){grow_pool, undo_grow}, true);
}

Test(failures, trim) {
    check_on_used_pool((operation){dm_trim, undo_trim}, true);
}

static dm_status get_stats(void) {
    dm_stats stats;
    return dm_get_stats(&stats);
}

Test(failures, get_stats) {
    check_on_used_pool((operation){get_stats, NULL}, false);
}

Test(failures, check_heap) {
    check_on_used_pool((operation){dm_check_heap, NULL}, false);
}

static dm_status reset_pool(void) {
    return dm_reset(NULL);
}

static void undo_reset(void) {
    cr_assert(get_pool_stats().live_blocks == 0 && allocate_block(48));
}

Test(failures, reset) {
    start_program();
    ASSERT_DM(dm_init(MIB));
    undo_reset();
    check_operation((operation){reset_pool, undo_reset}, false);
}

static fake_file second_file;

static dm_status attach_library(void) {
    return dm_attach_library((CUlibrary)&second_file);
}

static void undo_attach(void) {
    fake_unload_file(&second_file);
    ASSERT_DM(dm_trim());
    undo_trim();
}

Test(failures, attach) {
    check_on_used_pool((operation){attach_library, undo_attach}, true);
}

static dm_status allocate_from_host(void) {
    const dm_status status = dm_malloc_from_host(&result, 48, NULL);
    cr_assert((result != NULL) == (status == DM_OK));
    return status;
}

static void undo_allocation(void) {
    ASSERT_DM(dm_free_from_host(result, NULL));
}

Test(failures, malloc_from_host) {
    check_on_used_pool((operation){allocate_from_host, undo_allocation}, false);
}

static size_t *uploaded_lengths;

static dm_status upload_strings(void) {
    return dm_upload_strings((char ***)&result, &uploaded_lengths, strings, ROW_COUNT, NULL);
}

static void undo_upload(void) {
    cr_assert(strcmp(((char **)result)[2], "three") == 0 && uploaded_lengths[2] == 5);
    ASSERT_DM(dm_rows_free_from_host((void **)result, NULL));
    ASSERT_DM(dm_free_from_host(uploaded_lengths, NULL));
}

Test(failures, upload) {
    check_on_used_pool((operation){upload_strings, undo_upload}, true);
}

static dm_status download_strings(void) {
    return dm_download_strings((char ***)&result, (const char *const *)table, ROW_COUNT, NULL);
}

static void undo_download(void) {
    cr_assert(strcmp(((char **)result)[2], "three") == 0);
    fake_free(result);
}

Test(failures, download) {
    check_on_used_pool((operation){download_strings, undo_download}, true);
}
