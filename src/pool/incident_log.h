/* The host's side of incidents. Kernels write the first of each kind to the heap's host page. */
#ifndef DEVMALLOC_SRC_POOL_INCIDENT_LOG_H
#define DEVMALLOC_SRC_POOL_INCIDENT_LOG_H

#include "support/heap.h"

/* Pins the host page and connects the workspace's incident counters to it. */
dm_status dm_open_incident_log(dm_heap *heap);

/* Copies the counters, in a quiescent pool. */
dm_status dm_read_incident_counts(const dm_heap *heap, dm_u64 counts[DM_INCIDENT_KINDS]);

/* Marks the recorded incidents, but for those of a checked build, as known to the program, and lets
 * kernels record the next ones. The pool is quiescent. */
dm_status dm_acknowledge_incidents(dm_heap *heap);

/* Follows a resize from previous_bytes: incidents that the program has seen stop being the first.
 */
void dm_rotate_incident_log(dm_heap *heap, size_t previous_bytes);

/* Returns whether there is an incident of `kind`. If so, copies the first, even if it was
 * acknowledged, and marks it as seen. Calls no CUDA. */
bool dm_take_first_incident(dm_heap *heap, dm_incident_kind kind, dm_incident *incident);

/* Prints the incidents from first_kind on that the program has not seen. Calls no CUDA. */
void dm_print_unreported_incidents(dm_heap *heap, int first_kind);

#endif
