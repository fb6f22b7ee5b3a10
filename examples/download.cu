/* A 5x5 block of threads builds an int ** matrix row by row, and the host prints it. */
#include "must.h"

#include <devmalloc/matrix.h>

enum { SIDE = 5 };

static __global__ void times_table(int **m) {
    const unsigned i = threadIdx.y;
    const unsigned j = threadIdx.x;
    if (j == 0)
        m[i] = (int *)dm_malloc(SIDE * sizeof(int));
    __syncthreads();
    if (m[i])
        m[i][j] = (int)((i + 1) * (j + 1));
}

int main(void) {
    int **m = NULL;
    int host[SIDE][SIDE];
    must(dm_init(0));
    must(dm_malloc_from_host((void **)&m, SIDE * sizeof *m, NULL));
    times_table<<<1, dim3(SIDE, SIDE)>>>(m);
    must(dm_download_flat(host, (const void *const *)m, SIDE, SIDE, sizeof(int), NULL));
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++)
            printf("%3d%s", host[i][j], j + 1 == SIDE ? "\n" : "");
    must(dm_shutdown());
}
