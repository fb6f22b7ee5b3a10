#ifndef DEVMALLOC_TESTS_DROPIN_UNFLAGGED_CALLS_H
#define DEVMALLOC_TESTS_DROPIN_UNFLAGGED_CALLS_H

#include <stdlib.h>

/* Allocates, checks and frees plain and aligned blocks of `bytes`. Returns whether all were valid.
 */
__device__ bool call_heap_functions(size_t bytes);

#endif
