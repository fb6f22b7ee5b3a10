/* A file of an -rdc link that is compiled without the drop-in's flags. Its values stay live across
 * the calls, in the registers that CUDA's heap functions preserve. */
#include "unflagged_calls.h"

#ifndef __NVCC__ /* clang-tidy's CUDA headers lack it */
__device__ void *__nv_aligned_device_malloc(size_t bytes, size_t alignment); /* NOLINT */
#endif

__device__ bool call_heap_functions(size_t bytes) {
    enum { ALIGNMENT = 256, ROUND_COUNT = 100 };
    bool is_correct = true;
    for (unsigned round = 0; round < ROUND_COUNT; ++round) {
        volatile unsigned *const plain = (unsigned *)malloc(bytes);
        volatile unsigned *const aligned = (unsigned *)__nv_aligned_device_malloc(bytes, ALIGNMENT);
        if (!plain || !aligned)
            __trap();
        *plain = round;
        *aligned = ~round;
        is_correct &= *plain == round && (size_t)aligned % ALIGNMENT == 0;
        free((void *)plain);
        is_correct &= *aligned == ~round;
        free((void *)aligned);
    }
    return is_correct;
}
