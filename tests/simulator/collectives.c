/* Warp collectives, and the identifiers of a lane, its warp and its launch. */
#include "machine.h"
#include "random.h"

#include <string.h>

static bool is_same_site(const sim_lane *a, const sim_lane *b) {
    return a->site == b->site || strcmp(a->site, b->site) == 0;
}

/* Lanes that wait in dm_get_active_lanes() at one line form a group, or several under divergence.
 */
void release_converging_lanes(sim_warp *warp) {
    dm_u64 *const random = &warp->processor->random;
    while (warp->converging) {
        const sim_lane *const first = &warp->lanes[dm_find_lsb(warp->converging)];
        dm_u32 group = 0;
        FOR_EACH_LANE(lane, warp->converging) {
            group |= (dm_u32)is_same_site(first, &warp->lanes[lane]) << lane;
        }
        if (machine.launch.perturbation.diverge == 100)
            group = 1U << first->index;
        else if (random_chance(random, machine.launch.perturbation.diverge))
            group &= (dm_u32)random_next(random) | (1U << first->index);
        FOR_EACH_LANE(lane, group) {
            warp->lanes[lane].result = group;
        }
        warp->converging &= ~group;
        warp->runnable |= group;
    }
}

dm_u32 dm_sim_get_active_lanes(const char *site) {
    sim_lane *const self = running;
    sim_warp *const warp = self->warp;
    dm_u64 *const random = &warp->processor->random;
    self->site = site;
    self->has_fenced = false;
    warp->converging |= 1U << self->index;
    if (random_chance(random, machine.launch.perturbation.diverge) &&
        random_below(random, DM_WARP_LANES) == 0)
        release_converging_lanes(warp);
    else
        scheduler_block();
    return self->result;
}

static dm_u32 accumulate_lane(dm_sim_collective kind, dm_u32 total, const sim_lane *lane) {
    switch (kind) {
    case DM_SIM_BALLOT:
        return total | (lane->value << lane->index);
    case DM_SIM_SUM:
        return total + lane->value;
    default:
        return lane->value > total ? lane->value : total;
    }
}

/* Returns the value of lane `source`. A lane outside the mask yields a random value or that of
 * the nearest lower lane, which is more easily mistaken for a valid one. */
static dm_u32 read_lane_value(const sim_lane *reader, dm_u32 source) {
    sim_warp *const warp = reader->warp;
    dm_u64 *const random = &warp->processor->random;
    if (reader->lanes >> source & 1U)
        return warp->lanes[source].value;
    const dm_u32 below = reader->lanes & ((1U << source) - 1);
    return below != 0 && random_chance(random, 50) ? warp->lanes[dm_find_msb(below)].value
                                                   : (dm_u32)random_next(random);
}

static dm_u32 get_collective_result(const sim_lane *self, dm_u32 total) {
    return self->kind == DM_SIM_SHUFFLE ? read_lane_value(self, self->source % DM_WARP_LANES)
                                        : total;
}

/* Completes the collective of `self`. Returns false while a lane of its mask has not entered it,
 * or is in a collective with another mask. */
static bool try_complete_collective(const sim_lane *self) {
    sim_warp *const warp = self->warp;
    if (self->lanes & ~warp->in_collective)
        return false;
    dm_u32 total = 0;
    FOR_EACH_LANE(lane, self->lanes) {
        const sim_lane *const other = &warp->lanes[lane];
        if (other->lanes != self->lanes)
            return false;
        if (other->kind != self->kind || (self->kind != DM_SIM_SYNC && !is_same_site(self, other)))
            dm_sim_fail("wrong mask: %08x joins %s with %s", self->lanes, self->site, other->site);
        total = accumulate_lane(self->kind, total, other);
    }
    FOR_EACH_LANE(lane, self->lanes) {
        warp->lanes[lane].result = get_collective_result(&warp->lanes[lane], total);
    }
    warp->in_collective &= ~self->lanes;
    warp->runnable |= self->lanes;
    return true;
}

static void enter_collective(sim_lane *self) {
    self->warp->in_collective |= 1U << self->index;
    if (!try_complete_collective(self))
        scheduler_block();
}

/* Orders the lanes for ThreadSanitizer. The second barrier keeps a lane's later releases from
 * reaching a lane that has yet to acquire. */
static void enter_ordered_collective(sim_lane *self) {
    fiber_release(self);
    enter_collective(self);
    FOR_EACH_LANE(lane, self->lanes) {
        fiber_acquire(&self->warp->lanes[lane]);
    }
    enter_collective(self);
}

dm_u32 dm_sim_run_collective(const char *site, dm_sim_collective kind, dm_u32 lanes, dm_u32 value,
                             dm_u32 source) {
    sim_lane *const self = running;
    if (!(lanes >> self->index & 1U))
        dm_sim_fail("wrong mask: %08x lacks the caller, lane %u, at %s", lanes, self->index, site);
    self->site = site;
    self->kind = kind;
    self->lanes = lanes;
    self->value = value;
    self->source = source;
    if (kind == DM_SIM_SYNC && FIBERS_TRACK_ORDER)
        enter_ordered_collective(self);
    else
        enter_collective(self);
    return self->result;
}

dm_u32 dm_get_lane_index(void) {
    return running->index;
}

dm_u32 dm_sim_get_warp_lanes(void) {
    return running->warp->started;
}

void dm_sim_set_warp_id(dm_u32 slot) {
    running->warp->slot = slot;
}

/* A migrating warp gets another warp's id, or an arbitrary one. */
dm_u32 dm_get_warp_id(void) {
    sim_warp *const warp = running->warp;
    dm_u64 *const random = &warp->processor->random;
    if (random_chance(random, machine.launch.perturbation.migrate))
        warp->slot = random_below(random, random_chance(random, 50) ? machine.warp_count : ~0U);
    return warp->slot;
}

dm_u32 dm_get_launch_id(void) {
    return machine.launch.id;
}

dm_u64 dm_get_launch_warp_count(void) {
    return machine.launch.reported_warp_count;
}
