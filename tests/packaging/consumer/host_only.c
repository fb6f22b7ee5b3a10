/* Plain C. Ends with 77 where there is no GPU. */
#include <devmalloc/devmalloc.h>

#include <stdio.h>

int main(void) {
    dm_stats stats;
    dm_status status = dm_init(1 << 20);
    if (status == DM_OK)
        status = dm_get_stats(&stats);
    puts(dm_status_string(status));
    if (status == DM_ERROR_NO_DEVICE)
        return 77;
    return status != DM_OK || stats.pool_bytes != 1 << 20;
}
