/* The settings that the user of a program makes in its environment. */
#ifndef DEVMALLOC_SRC_SUPPORT_ENVIRONMENT_H
#define DEVMALLOC_SRC_SUPPORT_ENVIRONMENT_H

#include <devmalloc/devmalloc.h>

/* Returns the value of DM_POOL_SIZE, or NULL if it is unset or blank. */
const char *dm_get_pool_size_variable(void);

/* Replaces *pool_bytes if DM_POOL_SIZE is set. A percentage is one of device_bytes. A value that is
 * not a size gets a message on stderr. */
dm_status dm_apply_pool_size_variable(size_t device_bytes, size_t *pool_bytes);

/* Returns whether DM_POOL_SIZE is the cause of a status that pool creation returned. */
bool dm_is_pool_size_variable_error(dm_status status);

/* Quotes DM_POOL_SIZE on stderr if `status` says that it is too small or too large, because the
 * program cannot know that its own size was overridden. Returns `status`. */
dm_status dm_report_pool_size_error(dm_status status);

/* Returns whether DM_REPORT is set to anything but a blank or a form of "no". */
bool dm_is_report_requested(void);

/* Returns whether the process runs under compute-sanitizer or Nsight Compute, which do not expect
 * memory to be mapped during a kernel. */
bool dm_is_kernel_tool_attached(void);

#endif
