#include "kernel.h"
#include "reset.h"

#include <devmalloc/detail/maintenance/reset.h>

DM_KERNEL(reset_words, int) {
    const dm_u32 chunk_count = dm_read_chunk_count();
    DM_FOR_EACH(word_index, (dm_u64)chunk_count * DM_CHUNK_WORDS) {
        dm_reset_word(word_index, chunk_count);
    }
}

dm_status dm_launch_reset(dm_u32 resident_warps, CUstream stream) {
    int unused = 0;
    return dm_launch_kernel((const void *)reset_words, resident_warps * DM_WARP_LANES, &unused,
                            stream);
}
