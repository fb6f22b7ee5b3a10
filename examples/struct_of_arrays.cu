/* One struct holds arrays of one, two and three dimensions. Those of fixed size are plain members
 * and need no pitch or padding; the one shaped at run time is indexed the same way. */
#include "must.h"

#include <devmalloc/matrix.h>

typedef struct sample {
    double weights[3];
    float image[4][4];
    int ***counts;
} sample;

static __global__ void fill(int planes, int rows, int cols) {
    sample *const s = (sample *)dm_malloc(sizeof *s);
    if (!s)
        return;
    s->weights[2] = 0.5;
    s->image[3][1] = 8;
    s->counts = (int ***)dm_rows3_alloc(planes, rows, cols, sizeof(int));
    if (s->counts) {
        for (int i = 0; i < planes; i++)
            for (int j = 0; j < rows; j++)
                for (int k = 0; k < cols; k++)
                    s->counts[i][j][k] = (100 * i) + (10 * j) + k;
        printf("%g %g %d\n", s->weights[2], s->image[3][1], s->counts[1][2][3]);
    }
    dm_rows3_free((void ***)s->counts);
    dm_free(s);
}

int main(void) {
    must(dm_init(0));
    fill<<<1, 1>>>(2, 3, 4);
    must_cuda(cudaDeviceSynchronize());
    must(dm_shutdown());
}
