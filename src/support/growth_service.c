#include "growth_service.h"
#include "driver.h"

#include <signal.h>
#include <sys/param.h>
#include <time.h>

enum {
    MAX_DOUBLED_REGIONS = 1024,
    STEP_DIVISOR = 4,
    /* A kernel cannot wake a host thread, so the thread polls. Its period is this fraction of the
     * time since the last request, which bounds the delay relative to the program's own time. */
    POLL_DIVISOR = 16,
    MIN_POLL_NS = 50'000,
    MAX_POLL_NS = 20'000'000,
    NS_PER_SECOND = 1'000'000'000
};

static dm_u64 make_reply(dm_u64 message, dm_u32 region_count) {
    return (message >> 32 << 32) | region_count;
}

static dm_u64 read_reply(const dm_growth_channel *channel) {
    return __atomic_load_n(&channel->reply, __ATOMIC_RELAXED);
}

void dm_set_mapped_chunk_count(dm_growth_channel *channel, dm_u32 chunk_count) {
    __atomic_store_n(&channel->reply,
                     make_reply(read_reply(channel), chunk_count / DM_REGION_CHUNKS),
                     __ATOMIC_RELEASE);
}

dm_u32 dm_get_mapped_chunk_count(const dm_growth_channel *channel) {
    return (dm_u32)read_reply(channel) * DM_REGION_CHUNKS;
}

/* A small pool doubles, and a large one grows by a quarter. */
static dm_u32 get_preferred_region_count(dm_u32 region_count) {
    const dm_u32 step = MAX(MIN(region_count, MAX_DOUBLED_REGIONS), region_count / STEP_DIVISOR);
    return MAX(region_count + step, DM_INITIAL_REGION_COUNT);
}

/* Raises *region_count to the preferred size. If the device lacks memory for that, a nonzero
 * required_count gets a smaller surplus. */
static dm_status map_regions(dm_storage *storage, dm_u32 required_count, dm_u32 *region_count) {
    const dm_u32 max_count = storage->layout.reserved_chunk_count / DM_REGION_CHUNKS;
    const dm_u32 preferred_count = MIN(get_preferred_region_count(*region_count), max_count);
    const dm_u32 min_count =
        required_count != 0 ? MAX(required_count, *region_count) : preferred_count;
    if (min_count > max_count)
        return DM_ERROR_POOL_TOO_LARGE;
    for (dm_u32 surplus = MAX(preferred_count, min_count) - min_count;; surplus /= 2) {
        const dm_status status =
            dm_extend_storage(storage, (min_count + surplus) * DM_REGION_CHUNKS);
        if (status == DM_OK)
            *region_count = min_count + surplus;
        if (status != DM_ERROR_POOL_TOO_LARGE || surplus == 0)
            return status;
    }
}

/* Calls map_regions while the driver's margin is allocated. Asking for the free memory instead
 * would need a context. */
static dm_status map_within_margin(dm_storage *storage, dm_u32 required_count,
                                   dm_u32 *region_count) {
    const dm_address_range *const blocks = &storage->parts[DM_PART_BLOCKS];
    CUmemGenericAllocationHandle margin = 0;
    DM_TRY(dm_create_memory(blocks->device, roundup(DM_DRIVER_MARGIN_BYTES, blocks->page_bytes),
                            &margin));
    const dm_status status = map_regions(storage, required_count, region_count);
    dm_driver.cuMemRelease(margin);
    return status;
}

/* Replies to the pending request. Returns false if there is none. */
static bool serve_request(const dm_growth_service *service) {
    dm_growth_channel *const channel = service->channel;
    const dm_u64 request = __atomic_load_n(&channel->request, __ATOMIC_ACQUIRE);
    const dm_u64 reply = read_reply(channel);
    dm_u32 region_count = (dm_u32)reply;
    if (make_reply(request, region_count) == reply)
        return false;
    const dm_status status = map_within_margin(service->storage, (dm_u32)request, &region_count);
    if (status != DM_OK)
        __atomic_store_n(&channel->failure, status, __ATOMIC_RELAXED);
    /* Releases the mappings to dm_request_regions. */
    __atomic_store_n(&channel->reply, make_reply(request, region_count), __ATOMIC_RELEASE);
    return true;
}

static long long read_clock_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec * NS_PER_SECOND) + now.tv_nsec;
}

static void *run_service(void *argument) {
    dm_growth_service *const service = argument;
    CUstreamCaptureMode unused_mode;
    dm_relax_capture_mode(&unused_mode);
    pthread_setname_np(pthread_self(), "devmalloc");
    pthread_mutex_lock(&service->lock);
    for (long long request_ns = read_clock_ns(); !service->must_stop;) {
        if (serve_request(service))
            request_ns = read_clock_ns();
        const long long now_ns = read_clock_ns();
        const long long wake_ns =
            now_ns + MIN(MIN_POLL_NS + ((now_ns - request_ns) / POLL_DIVISOR), MAX_POLL_NS);
        pthread_cond_clockwait(
            &service->stop_condition, &service->lock, CLOCK_MONOTONIC,
            &(struct timespec){wake_ns / NS_PER_SECOND, wake_ns % NS_PER_SECOND});
    }
    pthread_mutex_unlock(&service->lock);
    return NULL;
}

dm_status dm_start_growth_service(dm_growth_service *service, dm_storage *storage,
                                  dm_growth_channel *channel) {
    DM_TRY(dm_load_driver()); /* the caller may be in another copy of the library */
    service->storage = storage;
    service->channel = channel;
    *channel = (dm_growth_channel){.timeout_ns = (dm_u64)DM_GROWTH_TIMEOUT_SECONDS * NS_PER_SECOND};
    /* The thread inherits this mask, and so never takes a signal that is meant for the program. */
    sigset_t all_signals;
    sigset_t previous_mask;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_SETMASK, &all_signals, &previous_mask);
    service->is_running = pthread_create(&service->thread, NULL, run_service, service) == 0;
    pthread_sigmask(SIG_SETMASK, &previous_mask, NULL);
    return service->is_running ? DM_OK : DM_ERROR_HOST_MEMORY;
}

void dm_stop_growth_service(dm_growth_service *service) {
    if (!service->is_running)
        return;
    pthread_mutex_lock(&service->lock);
    service->must_stop = true;
    pthread_cond_signal(&service->stop_condition);
    pthread_mutex_unlock(&service->lock);
    pthread_join(service->thread, NULL);
    service->is_running = service->must_stop = false;
}
