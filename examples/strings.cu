/* Strings and their lengths reach a kernel in one call, and a device function returns a matrix
 * through its argument. Each thread finds the edit distance from its word to the first. */
#include "must.h"

#include <devmalloc/matrix.h>

static __device__ bool edit_table(int ***table, const char *a, size_t rows, const char *b,
                                  size_t cols) {
    int **const d = *table = (int **)dm_rows_alloc(rows + 1, cols + 1, sizeof(int));
    if (!d)
        return false;
    for (size_t i = 0; i <= rows; i++)
        for (size_t j = 0; j <= cols; j++)
            d[i][j] = i == 0 || j == 0 ? (int)(i + j)
                                       : min(d[i - 1][j - 1] + (a[i - 1] != b[j - 1]),
                                             min(d[i - 1][j], d[i][j - 1]) + 1);
    return true;
}

static __global__ void distances(char **words, const size_t *lengths, int *result) {
    const unsigned t = threadIdx.x;
    int **table = NULL;
    const bool made = edit_table(&table, words[0], lengths[0], words[t], lengths[t]);
    result[t] = made ? table[lengths[0]][lengths[t]] : -1;
    dm_rows_free((void **)table);
}

int main(void) {
    enum { COUNT = 4 };
    const char *const words[COUNT] = {"kernel", "colonel", "kennel", ""};
    char **on_device = NULL;
    size_t *lengths = NULL;
    int *result = NULL;
    int host[COUNT];
    must(dm_init(0));
    must(dm_upload_strings(&on_device, &lengths, words, COUNT, NULL));
    must(dm_malloc_from_host((void **)&result, sizeof host, NULL));
    distances<<<1, COUNT>>>(on_device, lengths, result);
    must_cuda(cudaMemcpy(host, result, sizeof host, cudaMemcpyDeviceToHost));
    for (int i = 0; i < COUNT; i++)
        printf("'%s' is %d from '%s'\n", words[i], host[i], words[0]);
    must(dm_shutdown());
}
