#include "support/blocks.h"
#include "support/output.h"
#include <support/message.h>

#include <criterion/redirect.h>

#include <stdlib.h>
#include <string.h>

Test(status, each_has_a_distinct_string) {
    cr_assert(DM_OK == 0);
    const char *const unknown = dm_status_string((dm_status)-1); /* NOLINT(*EnumCastOutOfRange) */
    for (dm_status status = DM_OK; status <= DM_ERROR_BAD_SIZE; ++status) {
        cr_assert(strcmp(dm_status_string(status), unknown) != 0);
        for (dm_status other = DM_OK; other < status; ++other)
            cr_assert(strcmp(dm_status_string(status), dm_status_string(other)) != 0);
    }
}

Test(status, every_call_reports_a_missing_gpu) {
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    dm_stats stats;
    ASSERT_STATUS(dm_init(0), DM_ERROR_NO_DEVICE);
    ASSERT_STATUS(dm_grow(GIB), DM_ERROR_NO_DEVICE);
    ASSERT_STATUS(dm_trim(), DM_ERROR_NO_DEVICE);
    ASSERT_STATUS(dm_reset(NULL), DM_ERROR_NO_DEVICE);
    ASSERT_STATUS(dm_get_stats(&stats), DM_ERROR_NO_DEVICE);
    ASSERT_STATUS(dm_shutdown(), DM_ERROR_NO_DEVICE);
    cr_assert(!dm_get_incident(DM_INCIDENT_OUT_OF_MEMORY, NULL));
    cr_assert(strstr(dm_status_string(DM_ERROR_NO_DEVICE), "GPU") != NULL);
}

Test(status, bad_arguments_are_rejected_without_a_gpu) {
    ASSERT_STATUS(dm_init(MIB - 1), DM_ERROR_POOL_TOO_SMALL);
    ASSERT_STATUS(dm_get_stats(NULL), DM_ERROR_NULL_ARGUMENT);
    ASSERT_STATUS(dm_attach_module(NULL), DM_ERROR_NULL_ARGUMENT);
    ASSERT_STATUS(dm_attach_library(NULL), DM_ERROR_NULL_ARGUMENT);
    cr_assert(!dm_get_incident(DM_INCIDENT_KINDS, NULL));
}

Test(message, failure_is_one_line_with_a_sufficient_size, .init = cr_redirect_stderr) {
    const dm_incident incident = {
        .bytes = 100 * MIB, .pool_bytes = 8 * MIB, .place = {{1, 2, 3}, {4, 5, 6}}};
    dm_print_incident(DM_INCIDENT_OUT_OF_MEMORY, &incident, NULL);
    const captured_output output = read_redirected_stderr();
    assert_contains(&output, "thread (4,5,6) of block (1,2,3) asked for 104857600 bytes");
    assert_contains(&output, "pool of 8.0 MiB");
    assert_contains(&output, "DM_POOL_SIZE=216M");
    cr_assert(count_occurrences(&output, "\n") == 1);
}

Test(message, no_size_is_suggested_for_an_overflowed_request, .init = cr_redirect_stderr) {
    const dm_incident incident = {.bytes = (size_t)-48, .pool_bytes = GIB};
    dm_print_incident(DM_INCIDENT_OUT_OF_MEMORY, &incident, NULL);
    const captured_output output = read_redirected_stderr();
    assert_contains(&output, "overflowed");
    cr_assert(count_occurrences(&output, "DM_POOL_SIZE") == 0);
}

Test(message, known_origin_is_printed, .init = cr_redirect_stderr) {
    const dm_incident incident = {
        .bytes = 48,
        .origin = {.known = true, .place.thread = {9}, .site = {.line = 12, .file = "mesh.cu"}}};
    dm_print_incident(DM_INCIDENT_BAD_FREE, &incident, NULL);
    const captured_output output = read_redirected_stderr();
    assert_contains(&output, "48 bytes and was allocated by thread (9,0,0) of block (0,0,0) at "
                             "mesh.cu:12.");
}
