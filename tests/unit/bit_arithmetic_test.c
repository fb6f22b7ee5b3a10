/* Table tests of the pure functions on state words, bitmaps and summaries. */
#include <devmalloc/detail/slow_path/slow_path.h>

#include <criterion/criterion.h>

#define FOR_EACH_CASE(cases) for (size_t i = 0; i < sizeof(cases) / sizeof *(cases); i++)

static dm_u64 make_state(dm_u32 cursor, dm_u32 limit, dm_u32 boundary_count, dm_u32 hole_granules) {
    return DM_CHUNK_OPEN + cursor + (limit * DM_LIMIT_UNIT) + (boundary_count * DM_BOUNDARY_UNIT) +
           (hole_granules * DM_HOLE_UNIT);
}

Test(chunk_state, split_keeps_the_larger_side_as_bump_range) {
    static const struct {
        dm_u32 before, granules, cursor, limit, hole_granules;
    } cases[] = {{0, 10, 110, 200, 7},   {0, 100, 200, 200, 7},  {20, 10, 130, 200, 27},
                 {45, 10, 155, 200, 52}, {60, 10, 100, 160, 37}, {90, 10, 100, 190, 7}};
    FOR_EACH_CASE(cases) {
        cr_expect_eq(
            dm_split_bump_range(make_state(100, 200, 2, 7), cases[i].before, cases[i].granules),
            make_state(cases[i].cursor, cases[i].limit, 2, cases[i].hole_granules), "case %zu", i);
    }
}

Test(chunk_state, bump_plan_aligns_rewinds_and_respects_the_lock) {
    const struct {
        dm_u64 state;
        dm_u32 granules, align;
        bool fits;
        dm_u32 from;
    } cases[] = {{make_state(5, 20, 2, 0), 15, 1, true, 5},
                 {make_state(5, 20, 2, 0), 16, 1, false, 5},
                 {make_state(5, 20, 2, 0), 12, 4, true, 8},
                 {make_state(5, 20, 2, 0), 8, 16, false, 16},
                 {make_state(5, 20, 0, 2033), 2048, 1, true, 0},
                 {make_state(5, 20, 2, 0) | DM_CHUNK_LOCKED, 1, 1, false, 5},
                 {DM_CHUNK_CLOSED, 1, 1, false, 0}};
    FOR_EACH_CASE(cases) {
        const dm_bump_plan plan =
            dm_plan_bump(cases[i].state, cases[i].granules, 1, cases[i].align);
        cr_expect(plan.fits == cases[i].fits && plan.from == cases[i].from, "case %zu", i);
        cr_expect(!plan.fits || dm_is_open_state_valid(plan.after), "case %zu", i);
    }
}

Test(chunk_state, free_deltas_sum_and_decode) {
    const dm_u32 delta =
        dm_make_free_delta(3, 2) + dm_make_free_delta(2000, 2) + dm_make_free_delta(1, 2);
    cr_expect_eq(dm_get_delta_granules(delta), 2004);
    cr_expect_eq(dm_get_mean_freed_granules(delta), 668);
    cr_expect_eq(make_state(9, 9, 8, 5) + dm_pack_u64(0, delta), make_state(9, 9, 2, 2009));
    cr_expect_eq(dm_get_delta_granules(0), 0);
}

Test(chunk_state, rewind_and_new_bump_range_outdate_the_summary) {
    const dm_u64 empty = make_state(5, 20, 0, 2033) | DM_CHUNK_SUMMARIZED | DM_CHUNK_TRACKED;
    cr_expect(dm_is_chunk_summarized(empty));
    cr_expect_eq(dm_rewind_if_empty(empty), DM_EMPTY_STATE | DM_CHUNK_TRACKED);
    cr_expect_eq(dm_set_bump_range(make_state(5, 20, 4, 100) | DM_CHUNK_SUMMARIZED, 40, 90),
                 make_state(40, 90, 4, 65));
}

Test(boundary_bitmap, used_bits_span_from_start_to_end) {
    static const struct {
        dm_segment segment;
        dm_u32 boundaries_before;
        dm_u64 used_bits;
    } cases[] = {{{0, 0}, 0, 0},          {{0, 0}, 1, ~0ULL},        {{0x1, 0x1}, 2, 0x1},
                 {{0x12, 0x48}, 0, 0x7E}, {{0x10, 0x2}, 3, ~0xCULL}, {{1, 1ULL << 63}, 0, ~0ULL}};
    FOR_EACH_CASE(cases) {
        cr_expect_eq(dm_get_used_bits(cases[i].segment, cases[i].boundaries_before),
                     cases[i].used_bits, "case %zu", i);
    }
}

Test(region_bitmap, run_starts_lie_at_intervals_of_their_length) {
    static const struct {
        dm_u32 empty_bits, count, starts;
    } cases[] = {{0xA5, 1, 0xA5},      {~0U, 8, 0x01010101}, {0x6, 2, 0}, {0xE, 2, 0x4},
                 {~0U, 3, 0x24924924}, {0x7F7F7F7F, 8, 0},   {0, 4, 0}};
    FOR_EACH_CASE(cases) {
        cr_expect_eq(dm_find_run_starts(cases[i].empty_bits, cases[i].count), cases[i].starts,
                     "case %zu", i);
    }
}

Test(free_runs, two_words_concatenate) {
    static const struct {
        dm_u32 low, high;
        dm_free_runs runs;
    } cases[] = {{0, 0, {0, 0, 0}},
                 {~0U, ~0U, {64, 64, 64}},
                 {~0U, 0x7, {35, 0, 35}},
                 {0xC0000001, 0x80000003, {1, 1, 4}},
                 {0x80000000, ~0U, {0, 33, 33}},
                 {0x1F0, 0x70, {0, 0, 5}}};
    FOR_EACH_CASE(cases) {
        dm_free_runs runs = dm_make_free_runs(0);
        dm_append_free_bits(&runs, 0, cases[i].low, 1);
        dm_append_free_bits(&runs, 32, cases[i].high, 1);
        cr_expect_eq(dm_pack_free_runs(runs), dm_pack_free_runs(cases[i].runs), "case %zu", i);
    }
}

Test(prefix_scan, uniform_starts_repeat_at_the_block_length) {
    cr_expect_eq(dm_get_uniform_starts(1), ~0U);
    cr_expect_eq(dm_get_uniform_starts(3), 0x92492492);
    cr_expect_eq(dm_get_uniform_starts(32), DM_OWN_START_BIT);
}

Test(hole_fit, aligned_holes_begin_at_multiples) {
    static const struct {
        dm_u64 free_bits;
        dm_u32 align;
        dm_u64 aligned_bits;
    } cases[] = {{0x76, 1, 0x76},          {0x7FE, 4, 0x7F0}, {0xE0E, 4, 0},  {0x3C0F0, 8, 0x30000},
                 {~1ULL, 32, ~0ULL << 32}, {~1ULL, 64, 0},    {~1ULL, 256, 0}};
    FOR_EACH_CASE(cases) {
        cr_expect_eq(dm_align_free_bits(cases[i].free_bits, cases[i].align), cases[i].aligned_bits,
                     "case %zu", i);
    }
    cr_expect_eq(dm_get_first_hole_start(1000, 188, 1), 60);
    cr_expect_eq(dm_get_first_hole_start(1000, 192, 32), 32);
    cr_expect_eq(dm_get_first_hole_start(1000, 3, 1), 0);
}

static dm_u64 make_pool_summary(dm_u32 align, dm_u64 longest, dm_u32 index) {
    return dm_make_summary_header(align) + (longest << DM_POOL_LONGEST_SHIFT) + index;
}

Test(pool_summary, bound_applies_to_stricter_alignments_and_earlier_waiters) {
    const dm_u64 valid = make_pool_summary(4, 77, 1);
    const dm_u64 outdated = valid - DM_SUMMARY_CLEAN;
    const dm_u64 scanning = dm_count_search(valid) | DM_SUMMARY_SCANNING | DM_SUMMARY_CLEAN;
    const struct {
        dm_u64 summary;
        dm_u32 align, wait_index;
        bool applies;
    } cases[] = {{valid, 4, DM_INVALID_INDEX, true},
                 {valid, 8, DM_INVALID_INDEX, true},
                 {valid, 2, 0, false},
                 {outdated, 4, DM_INVALID_INDEX, false},
                 {outdated, 4, 0, true},
                 {outdated, 4, 1, false},
                 {outdated, 4, DM_SEARCH_COUNT_LIMIT - 1, true},
                 {scanning, 4, 0, true},
                 {scanning, 4, 1, false},
                 {0, 1, 0, false}};
    FOR_EACH_CASE(cases) {
        cr_expect_eq(dm_get_search_bound(cases[i].summary, cases[i].align, cases[i].wait_index),
                     cases[i].applies ? 77 : DM_INVALID_GRANULE, "case %zu", i);
    }
}

Test(pool_summary, wrapped_index_never_revives_a_bound) {
    dm_u64 summary = make_pool_summary(1, 77, 5);
    for (dm_u32 count = 0; count < 3 * DM_SEARCH_COUNT_LIMIT; count++) {
        summary = dm_count_search(summary);
        cr_assert_eq(dm_get_search_bound(summary, 1, 5), DM_INVALID_GRANULE, "after %u searches",
                     count);
    }
}
