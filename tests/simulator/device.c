/* The simulated device's pool, and the host that grows it. Pages are committed when touched, so a
 * pool may be huge. */
#include "machine.h"

#include <devmalloc/detail/abi/growth_channel.h>
#include <devmalloc/detail/abi/layout.h>

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    /* The pool begins one chunk past a multiple of this. That is the least alignment allowed, and
     * is the same in every process, so that a seed is reproducible. */
    BASE_ALIGNMENT = 1 << 30,
    HOST_POLL_MICROSECONDS = 100
};

#define POISON 0xCDCDCDCDCDCDCDCDULL /* new metadata, until a kernel zeroes it */

typedef struct host_area {
    alignas(DM_LINE_BYTES) dm_incidents incidents;
    dm_incident_record records[DM_INCIDENT_KINDS];
    dm_growth_channel growth_channel;
} host_area;

dm_pool dm_the_pool;
dm_sim_host_model dm_sim_host;

/* Slack for alignment, then the blocks, the host area and the metadata. */
static char *mapping;
static size_t mapping_bytes;
static host_area *area;
static char *parts[DM_PART_COUNT];
static dm_layout layout;
static dm_u32 initial_chunk_count;
static atomic_size_t mapped_bytes[DM_PART_COUNT];
static _Atomic dm_u64 timer_ns;
static dm_u32 pending_poll_count;

bool is_metadata(const dm_u64 *word) {
    for (int part = DM_PART_BOUNDARIES; part > DM_PART_BLOCKS; part--)
        if ((uintptr_t)word - (uintptr_t)parts[part] < mapped_bytes[part])
            return true;
    return area && (uintptr_t)word - (uintptr_t)area < sizeof *area;
}

/* Extends the metadata to that of chunk_count chunks, and fills what is new with `value`. The
 * stores are volatile, which hides them from ThreadSanitizer: it does not model the address
 * dependency that orders an access through a warp slot. */
static void map_metadata(dm_u32 chunk_count, dm_u64 value) {
    for (int part = DM_PART_REGIONS; part < DM_PART_COUNT; part++) {
        const size_t bytes = dm_get_part_bytes(&layout, part, chunk_count);
        if (value != 0 || machine.pool_launches != 0) /* untouched pages are zero */
            for (size_t i = mapped_bytes[part] / sizeof value; i < bytes / sizeof value; i++)
                ((volatile dm_u64 *)(void *)parts[part])[i] = value;
        mapped_bytes[part] = bytes;
    }
}

void dm_sim_reset_pool(void) {
    for (int part = 0; part < DM_PART_COUNT; part++)
        mapped_bytes[part] = 0;
    map_metadata(initial_chunk_count, 0);
    *area = (host_area){.incidents.records = area->records,
                        .growth_channel = {.reply = initial_chunk_count / DM_REGION_CHUNKS,
                                           .timeout_ns = 1000ULL * HOST_POLL_MICROSECONDS *
                                                         DM_SIM_HOST_TIMEOUT_POLLS}};
    dm_the_pool.control->chunk_count.word = initial_chunk_count;
    machine.pool_launches = 0;
    pending_poll_count = 0;
}

static bool create_device(dm_u32 chunk_count, dm_u32 max_chunk_count, dm_u32 resident_warps) {
    dm_sim_shutdown();
    if (resident_warps == 0 || resident_warps > DM_SIM_MAX_WARPS || chunk_count == 0)
        return false;
    layout = dm_make_layout(max_chunk_count, resident_warps);
    initial_chunk_count = chunk_count;
    mapping_bytes = BASE_ALIGNMENT + DM_CHUNK_BYTES + sizeof *area +
                    dm_get_pool_bytes(max_chunk_count, resident_warps);
    char *next = mmap(NULL, mapping_bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (next == MAP_FAILED)
        return false;
    mapping = next;
    next += BASE_ALIGNMENT - ((uintptr_t)next % BASE_ALIGNMENT) + DM_CHUNK_BYTES;
    for (int part = 0; part < DM_PART_COUNT; part++) {
        parts[part] = next;
        next += dm_round_up_to_line(dm_get_part_bytes(&layout, part, max_chunk_count));
    }
    area = (host_area *)(void *)next;
    dm_the_pool = dm_make_descriptor(&layout, parts, max_chunk_count);
    dm_the_pool.incidents = &area->incidents;
    dm_sim_reset_pool();
    return scheduler_create(resident_warps);
}

bool dm_sim_init(size_t pool_bytes, dm_u32 resident_warps) {
    const dm_u32 chunk_count = dm_fit_chunks(pool_bytes, resident_warps);
    return create_device(chunk_count, chunk_count, resident_warps);
}

bool dm_sim_init_self_sizing(dm_u32 region_count, dm_u32 max_region_count, dm_u32 resident_warps) {
    if (!create_device(region_count * DM_REGION_CHUNKS, max_region_count * DM_REGION_CHUNKS,
                       resident_warps))
        return false;
    dm_the_pool.growth_channel = &area->growth_channel;
    dm_sim_host = (dm_sim_host_model){.available_regions = max_region_count, .step_regions = 1};
    return true;
}

void dm_sim_shutdown(void) {
    scheduler_destroy();
    if (mapping)
        munmap(mapping, mapping_bytes);
    mapping = NULL;
    area = NULL;
    for (int part = 0; part < DM_PART_COUNT; part++)
        mapped_bytes[part] = 0;
    machine.pool_launches = 0;
    dm_the_pool = (dm_pool){};
}

dm_u32 dm_sim_get_chunk_count(void) {
    return (dm_u32)__atomic_load_n(&dm_the_pool.control->chunk_count.word, __ATOMIC_RELAXED);
}

void dm_sim_reply_to_request(void) {
    dm_growth_channel *const channel = &area->growth_channel;
    const dm_u64 request = __atomic_load_n(&channel->request, __ATOMIC_ACQUIRE);
    const dm_u32 region_count = dm_get_low32(channel->reply);
    dm_u32 mapped_count = region_count + dm_sim_host.step_regions;
    if (mapped_count > dm_sim_host.available_regions || mapped_count < dm_get_low32(request))
        mapped_count = dm_get_low32(request);
    if (mapped_count > dm_sim_host.available_regions || mapped_count == 0)
        mapped_count = region_count;
    map_metadata(mapped_count * DM_REGION_CHUNKS, POISON);
    pending_poll_count = 0;
    dm_sim_host.reply_count++;
    __atomic_store_n(&channel->reply, dm_pack_u64(mapped_count, dm_get_high32(request)),
                     __ATOMIC_RELEASE);
}

void dm_wait_for_host(void) {
    timer_ns += 1000ULL * HOST_POLL_MICROSECONDS;
    running->warp->processor->idle_pauses = 0;
    if (dm_the_pool.growth_channel != &area->growth_channel)
        usleep(HOST_POLL_MICROSECONDS); /* the host is a real thread */
    else if (pending_poll_count++ == dm_sim_host.delay_polls)
        dm_sim_reply_to_request();
    dm_pause();
}

dm_u64 dm_read_timer_ns(void) {
    return timer_ns;
}
