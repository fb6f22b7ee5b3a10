/* Output on stderr. */
#ifndef DEVMALLOC_SRC_SUPPORT_MESSAGE_H
#define DEVMALLOC_SRC_SUPPORT_MESSAGE_H

#include <devmalloc/detail/abi/checked_state.h>
#include <devmalloc/detail/abi/growth_channel.h>
#include <devmalloc/devmalloc.h>

/* Prints "devmalloc: ", the formatted text and a newline. */
[[gnu::format(printf, 1, 2)]] void dm_print_line(const char *format, ...);

/* Prints one line that describes the incident. `channel` is NULL unless the pool is self-sizing. */
void dm_print_incident(dm_incident_kind kind, const dm_incident *incident,
                       const dm_growth_channel *channel);

/* Prints one line for all blocks that a call site has leaked. */
void dm_print_leak(const dm_site_entry *leaks);

/* Prints the report of a pool on `device`, with its leaks and a suggested size. */
void dm_print_stats(int device, const dm_stats *stats, size_t spilled_bytes);

/* Prints one line with the result of a failed verification. `faults` has DM_FAULT_ bits. */
void dm_print_corrupt_metadata(const dm_pool *pool, dm_u32 chunk_count, dm_u64 corrupt_chunk_count,
                               dm_u64 last_chunk_index, dm_u64 faults);

#endif
