/* A jagged host matrix stays on the GPU between kernels, and the host gets its first row back. */
#include "must.h"

#include <devmalloc/matrix.h>

static __global__ void running_sums(int **m, const size_t *lengths) {
    const unsigned i = threadIdx.x;
    for (size_t j = 1; j < lengths[i]; j++)
        m[i][j] += m[i][j - 1];
}

int main(void) {
    enum { ROWS = 10, LONGEST = 9 };
    const int digits[LONGEST] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
    const void *rows[ROWS];
    size_t lengths[ROWS];
    for (int i = 0; i < ROWS; i++) {
        rows[i] = digits;
        lengths[i] = LONGEST - (i % 7);
    }

    void **m = NULL;
    size_t *device_lengths = NULL;
    must(dm_init(0));
    must(dm_upload_jagged(&m, &device_lengths, rows, ROWS, lengths, sizeof(int), NULL));
    running_sums<<<1, ROWS>>>((int **)m, device_lengths);
    running_sums<<<1, ROWS>>>((int **)m, device_lengths);

    int first[LONGEST];
    void *const wanted[] = {first};
    must(dm_download_jagged(wanted, m, 1, lengths, sizeof(int), NULL));
    for (size_t j = 0; j < lengths[0]; j++)
        printf("%d ", first[j]);
    putchar('\n');

    must(dm_rows_free_from_host(m, NULL));
    must(dm_free_from_host(device_lengths, NULL));
    must(dm_shutdown());
}
