/* The words in pinned host memory through which kernels ask the host for more memory. One group of
 * lanes at a time sends a request, and one host thread replies. docs/protocol.md has the argument.
 *
 *   request == sequence number in the high half, required regions in the low half
 *   reply   == sequence number in the high half, mapped regions in the low half
 *
 * A request is pending while the sequence numbers differ. It is optional if it requires 0 regions.
 * The host refuses a request by replying with the regions that were mapped before. */
#ifndef DEVMALLOC_DETAIL_ABI_GROWTH_CHANNEL_H
#define DEVMALLOC_DETAIL_ABI_GROWTH_CHANNEL_H

#include "types.h"

typedef struct dm_growth_channel {
    dm_u64 request;
    dm_u64 reply;
    dm_u64 timeout_ns; /* for the reply; set by the host */
    dm_u64 failure;    /* of the last request that failed: DM_GROWTH_TIMED_OUT, or a dm_status */
} dm_growth_channel;

#define DM_GROWTH_TIMED_OUT (~0ULL)

#endif
