#include "environment.h"
#include "message.h"
#include "pool_size.h"

#include <stdlib.h>
#include <strings.h>

/* Returns the variable's value and fills `trimmed`, or returns NULL if it is unset or blank. */
static const char *get_setting(const char *name, dm_setting_text *trimmed) {
    const char *const value = getenv(name);
    return value && (!dm_trim_setting(value, trimmed) || *trimmed->text != '\0') ? value : NULL;
}

const char *dm_get_pool_size_variable(void) {
    dm_setting_text trimmed;
    return get_setting("DM_POOL_SIZE", &trimmed);
}

dm_status dm_apply_pool_size_variable(size_t device_bytes, size_t *pool_bytes) {
    const char *const text = dm_get_pool_size_variable();
    const char *const reason = text ? dm_parse_pool_size(text, device_bytes, pool_bytes) : NULL;
    if (!reason)
        return DM_OK;
    dm_print_line("DM_POOL_SIZE=\"%s\" %s. Valid forms are 512M, 2GiB, 1.5 gb, 25%% (of the "
                  "device) and 1073741824 (bytes).",
                  text, reason);
    return DM_ERROR_BAD_POOL_SIZE_VARIABLE;
}

bool dm_is_pool_size_variable_error(dm_status status) {
    return dm_get_pool_size_variable() &&
           (status == DM_ERROR_BAD_POOL_SIZE_VARIABLE || status == DM_ERROR_POOL_TOO_SMALL ||
            status == DM_ERROR_POOL_TOO_LARGE);
}

dm_status dm_report_pool_size_error(dm_status status) {
    if (dm_is_pool_size_variable_error(status) && status != DM_ERROR_BAD_POOL_SIZE_VARIABLE)
        dm_print_line("DM_POOL_SIZE=\"%s\": %s.", dm_get_pool_size_variable(),
                      dm_status_string(status));
    return status;
}

bool dm_is_report_requested(void) {
    static const char *const false_values[] = {"0", "no", "n", "off", "false"};
    dm_setting_text trimmed;
    if (!get_setting("DM_REPORT", &trimmed))
        return false;
    for (size_t i = 0; i < sizeof false_values / sizeof *false_values; ++i)
        if (strcasecmp(trimmed.text, false_values[i]) == 0)
            return false;
    return true;
}

bool dm_is_kernel_tool_attached(void) {
    return getenv("NV_SANITIZER_INJECTION_PORT_BASE") ||
           getenv("NV_COMPUTE_PROFILER_PERFWORKS_DIR");
}
