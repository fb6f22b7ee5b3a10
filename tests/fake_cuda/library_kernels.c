/* The library's kernels on the simulator. Only the reduction of stats.cu, which CUB does, differs.
 */
/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "kernels/reset.cu"
#include "kernels/transfer.cu"
#include "kernels/verify.cu"
/* NOLINTEND(bugprone-suspicious-include) */

#include "kernels/range_stats.h"

typedef dm_stats_buffer *stats_buffer_pointer;

DM_KERNEL(reduce_chunks, stats_buffer_pointer) {
    arguments->total = (dm_range_stats){};
    for (dm_u32 i = 0; i < dm_read_chunk_count(); ++i)
        arguments->total = dm_join_range_stats(arguments->total, dm_count_chunk(i));
}

dm_status dm_launch_stats(dm_u32, dm_stats_buffer *buffer, CUstream stream) {
    return dm_launch_kernel((const void *)reduce_chunks, 1, (void *)&buffer, stream);
}
