#include "kernel.h"
#include "verify.h"

#include <devmalloc/detail/checked/audit.h>
#include <devmalloc/detail/checked/quarantine.h>
#include <devmalloc/detail/maintenance/verify.h>

enum { DRAIN_THREADS = 8192 };

typedef dm_verify_result *verify_result_pointer;

DM_KERNEL(verify_chunks, verify_result_pointer) {
    const dm_u32 chunk_count = dm_read_chunk_count();
    DM_FOR_EACH(chunk_index, chunk_count) {
        const dm_u32 faults = dm_verify_chunk((dm_u32)chunk_index);
        if (faults != 0) {
            dm_fetch_add_relaxed(&arguments->corrupt_chunk_count, 1);
            dm_fetch_max_relaxed(&arguments->last_chunk_index, chunk_index);
            dm_atomic_or_relaxed(&arguments->faults, faults);
        }
    }
}

dm_status dm_launch_verify(dm_verify_result *result, CUstream stream) {
    return dm_launch_kernel((const void *)verify_chunks, DM_FULL_GRID_THREADS, &result, stream);
}

DM_KERNEL(audit_words, bool) {
    const dm_u64 word_count = (dm_u64)dm_read_chunk_count() * DM_CHUNK_WORDS;
    DM_FOR_EACH(word_index, word_count) {
        dm_audit_word(word_index, arguments);
    }
}

dm_status dm_launch_audit(bool count_leaks, CUstream stream) {
    return dm_launch_kernel((const void *)audit_words, DM_FULL_GRID_THREADS, &count_leaks, stream);
}

DM_KERNEL(drain_quarantine, int) {
    dm_drain_quarantine(DM_SITE_HOST);
}

dm_status dm_launch_drain(CUstream stream) {
    int unused = 0;
    return dm_launch_kernel((const void *)drain_quarantine, DRAIN_THREADS, &unused, stream);
}
