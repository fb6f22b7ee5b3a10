/* Error handling for the examples: say what failed, and stop. */
#ifndef EXAMPLES_MUST_H
#define EXAMPLES_MUST_H

#include <devmalloc/devmalloc.h>

#include <stdio.h>
#include <stdlib.h>

static inline void must(dm_status status) {
    if (status != DM_OK) {
        (void)fprintf(stderr, "%s\n", dm_status_string(status));
        exit(EXIT_FAILURE);
    }
}

static inline void must_cuda(cudaError_t error) {
    if (error != cudaSuccess) {
        (void)fprintf(stderr, "%s\n", cudaGetErrorString(error));
        exit(EXIT_FAILURE);
    }
}

#endif
