/* Each thread eliminates a temporary matrix of its own size, in shared memory while it fits. */
#include "must.h"

#include <devmalloc/matrix.h>

/* The n x n matrix with 2 on the diagonal and 1 elsewhere has determinant n + 1. */
static __global__ void determinants(double *result) {
    const unsigned n = threadIdx.x + 1;
    const dm_scratch scratch = dm_scratch_dynamic(sizeof(double));
    const dm_matrix m = dm_scratch_alloc(scratch, n, n, sizeof(double));
    result[n - 1] = 0;
    if (!m.data)
        return;
    for (unsigned i = 0; i < n; i++)
        for (unsigned j = 0; j < n; j++)
            DM_AT(double, m, i, j) = i == j ? 2 : 1;
    double product = 1;
    for (unsigned k = 0; k < n; k++) {
        product *= DM_AT(double, m, k, k);
        for (unsigned i = k + 1; i < n; i++) {
            const double factor = DM_AT(double, m, i, k) / DM_AT(double, m, k, k);
            for (unsigned j = k; j < n; j++)
                DM_AT(double, m, i, j) -= factor * DM_AT(double, m, k, j);
        }
    }
    result[n - 1] = product;
    dm_matrix_free(m);
}

int main(void) {
    enum { THREADS = 8 };
    const dm_scratch_need need = {THREADS, 1, 6, 6, sizeof(double)}; /* 7x7 and 8x8 will spill */
    size_t shared_bytes = 0;
    double *result = NULL;
    double host[THREADS];
    must(dm_init(0));
    must(dm_malloc_from_host((void **)&result, sizeof host, NULL));
    must_cuda(dm_scratch_prepare((const void *)determinants, need, &shared_bytes));
    determinants<<<1, THREADS, shared_bytes>>>(result);
    must_cuda(cudaMemcpy(host, result, sizeof host, cudaMemcpyDeviceToHost));
    for (int i = 0; i < THREADS; i++)
        printf("%g ", host[i]);
    putchar('\n');
    must(dm_shutdown());
}
