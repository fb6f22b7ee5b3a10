/* Bounds checks of atomics, and the stale values that a load may return.
 *
 * Writes are numbered in execution order, and each word keeps its last VERSIONS. A load may
 * return any version that was current at the latest time the warp is guaranteed to see: the time
 * it has acquired, or that of the last write it saw to this word. A release carries the writer's
 * latest_time, and read-modify-writes propagate it. The PTX memory model allows every execution
 * that this model allows. */
#include "machine.h"
#include "random.h"

#include <stdint.h>

enum { VERSIONS = 4, HISTORIES = 1 << 12 };

typedef struct version {
    dm_u64 value, time;
    dm_u64 released; /* what an acquire of this write acquires */
} version;

typedef struct history {
    const dm_u64 *word;
    dm_u32 launch, count;
    version versions[VERSIONS]; /* newest first */
    dm_u64 seen[DM_SIM_MAX_WARPS];
} history;

/* Two tables, so that collisions do not depend on where the pool is mapped. */
static history histories[2][HISTORIES];
static dm_u64 now;

static bool has_stale_loads(void) {
    return machine.launch.perturbation.stale != 0;
}

static void raise_time(dm_u64 *time, dm_u64 least) {
    if (*time < least)
        *time = least;
}

/* Words that collide evict each other, which only makes the model stricter. */
static history *get_history(const dm_u64 *word, dm_u64 newest) {
    history *const entry =
        &histories[is_metadata(word)][(uintptr_t)word / sizeof *word % HISTORIES];
    const bool current = entry->launch == machine.launches;
    if (!current || entry->word != word || entry->versions[0].value != newest) {
        const dm_u64 time = current ? now : 0;
        entry->word = word;
        entry->launch = machine.launches;
        entry->count = 1;
        entry->versions[0] = (version){.value = newest, .time = time, .released = time};
    }
    return entry;
}

static void observe_write(history *entry, const version *write, int order) {
    sim_view *const view = &running->warp->view;
    const bool acquires = order == __ATOMIC_ACQUIRE || order == __ATOMIC_ACQ_REL;
    entry->seen[running->warp->index] = write->time;
    raise_time(&view->latest_time, write->time);
    raise_time(acquires ? &view->acquired : &view->pending, write->released);
}

void dm_sim_before_atomic(const dm_u64 *word) {
    if ((uintptr_t)word % sizeof *word != 0 ||
        !(machine.launch.allow_any_address || is_metadata(word)))
        dm_sim_fail("atomic out of bounds: %p is no word of the metadata", (const void *)word);
    running->warp->processor->access_count += is_metadata(word);
    dm_sim_yield();
}

/* ThreadSanitizer ignores fences, so a store that follows one in the same call is reported to it as
 * a release. */
void dm_sim_before_store(dm_u64 *word) {
    dm_sim_before_atomic(word);
    if (running->has_fenced)
        fiber_release(word);
}

dm_u64 dm_sim_after_load(const dm_u64 *word, dm_u64 newest, int order) {
    if (!has_stale_loads())
        return newest;
    sim_warp *const warp = running->warp;
    history *const entry = get_history(word, newest);
    dm_u64 bound = warp->view.acquired;
    raise_time(&bound, entry->seen[warp->index]);
    dm_u32 options = 1;
    while (options < entry->count && entry->versions[options - 1].time > bound)
        options++;
    dm_u32 age = 0;
    if (machine.launch.script)
        age = script_choose(machine.launch.script, options, 1);
    else if (options > 1 &&
             random_chance(&warp->processor->random, machine.launch.perturbation.stale))
        age = 1 + random_below(&warp->processor->random, options - 1);
    observe_write(entry, &entry->versions[age], order);
    return entry->versions[age].value;
}

void dm_sim_after_failed_cas(const dm_u64 *word, dm_u64 found, int order) {
    if (!has_stale_loads())
        return;
    history *const entry = get_history(word, found);
    observe_write(entry, &entry->versions[0], order);
}

void dm_sim_after_write(const dm_u64 *word, dm_u64 old, int order, bool is_read_modify_write) {
    sim_warp *const warp = running->warp;
    const dm_u64 value = __atomic_load_n(word, __ATOMIC_RELAXED);
    if (value != old)
        warp->processor->idle_pauses = 0;
    if (!has_stale_loads())
        return;
    history *const entry = get_history(word, old);
    const bool releases = order == __ATOMIC_RELEASE || order == __ATOMIC_ACQ_REL;
    version write = {value, ++now, releases ? warp->view.latest_time : warp->view.fenced};
    if (is_read_modify_write) {
        observe_write(entry, &entry->versions[0], order);
        raise_time(&write.released, entry->versions[0].released);
    }
    if (entry->count < VERSIONS)
        entry->count++;
    for (dm_u32 age = entry->count - 1; age != 0; age--)
        entry->versions[age] = entry->versions[age - 1];
    entry->versions[0] = write;
    entry->seen[warp->index] = warp->view.latest_time = write.time;
}

void dm_fence(void) {
    sim_view *const view = &running->warp->view;
    atomic_thread_fence(memory_order_acq_rel);
    running->has_fenced = true;
    raise_time(&view->acquired, view->pending);
    view->fenced = view->latest_time;
}

/* These fences are totally ordered, and each acquires what the warps of the earlier ones had seen.
 */
void dm_fence_seq_cst(void) {
    static dm_u64 last_fence_time;
    atomic_thread_fence(memory_order_seq_cst);
    dm_fence();
    if (!has_stale_loads())
        return;
    sim_view *const view = &running->warp->view;
    raise_time(&last_fence_time, view->latest_time);
    raise_time(&view->acquired, last_fence_time);
    view->latest_time = view->fenced = last_fence_time;
}
