#include "message.h"
#include "pool_size.h"

#include <stdarg.h>
#include <stdio.h>

enum { MIB = 1 << 20, HEADROOM_DIVISOR = 4, CALLER_TEXT_BYTES = 256 };

typedef struct caller_text {
    char text[CALLER_TEXT_BYTES];
} caller_text;

void dm_print_line(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    flockfile(stderr);
    (void)fputs("devmalloc: ", stderr);
    /* NOLINTNEXTLINE(*VAList): the analyzer does not know C23's va_start. */
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    funlockfile(stderr);
    va_end(arguments);
}

static double convert_to_mib(size_t bytes) {
    return (double)bytes / MIB;
}

static size_t round_up_to_mib(size_t bytes) {
    return (bytes / MIB) + (bytes % MIB != 0);
}

/* Returns twice pool_bytes in MiB, after adding request_bytes if that is over half of them. */
static size_t suggest_mib_after_failure(size_t pool_bytes, size_t request_bytes) {
    const size_t large_request = request_bytes > pool_bytes / 2 ? request_bytes : 0;
    return 2 * (round_up_to_mib(pool_bytes) + round_up_to_mib(large_request));
}

static caller_text describe_caller(const dm_thread_id *thread_id, const dm_site *site) {
    caller_text name = {"a host call"};
    if (site->host)
        return name;
    const int length =
        snprintf(name.text, sizeof name.text, "thread (%u,%u,%u) of block (%u,%u,%u)",
                 thread_id->thread[0], thread_id->thread[1], thread_id->thread[2],
                 thread_id->block[0], thread_id->block[1], thread_id->block[2]);
    if (site->line != 0)
        (void)snprintf(name.text + length, sizeof name.text - (size_t)length, " at %.*s:%u",
                       DM_INCIDENT_FILE_BYTES, site->file, site->line);
    return name;
}

static void print_origin(const dm_incident *incident) {
    const dm_origin *const origin = &incident->origin;
    if (origin->known)
        (void)fprintf(stderr, " The block has %zu bytes and was allocated by %s.", incident->bytes,
                      describe_caller(&origin->place, &origin->site).text);
}

static ptrdiff_t get_offset_in_block(const dm_incident *incident) {
    return (const char *)incident->address - (const char *)incident->origin.block;
}

static void print_corruption(const char *fault, const dm_incident *incident, const char *detector) {
    if (incident->origin.known)
        (void)fprintf(stderr, "%s: byte %td of the block at %p was written, as %s found.", fault,
                      get_offset_in_block(incident), incident->origin.block, detector);
    else
        (void)fprintf(stderr,
                      "lost header: the header at %p was overwritten, as %s found. A write went "
                      "far before the block that follows it, or far past an earlier one.",
                      incident->address, detector);
}

/* Prints why a self-sizing pool did not grow. Returns whether a fixed size would have helped. */
static bool print_growth_failure(const dm_growth_channel *channel) {
    const dm_u64 failure = __atomic_load_n(&channel->failure, __ATOMIC_RELAXED);
    if (failure == DM_OK || failure == DM_ERROR_POOL_TOO_LARGE) {
        (void)fputs("The pool could not grow: the device has too little free memory.", stderr);
        return false;
    }
    (void)fprintf(stderr, "The pool could not grow during the kernel: %s. ",
                  failure == DM_GROWTH_TIMED_OUT ? "the host did not map memory before the timeout"
                                                 : dm_status_string((dm_status)failure));
    return true;
}

static void print_suggestion(const dm_incident *incident, const dm_growth_channel *channel) {
    if (incident->bytes >= DM_MAX_DEVICE_BYTES)
        (void)fputs("No GPU has that much: the size may be negative or have overflowed.", stderr);
    else if (!channel || print_growth_failure(channel))
        (void)fprintf(stderr,
                      "Raise the size, for example with DM_POOL_SIZE=%zuM in the environment.",
                      suggest_mib_after_failure(incident->pool_bytes, incident->bytes));
}

static void print_event(dm_incident_kind kind, const dm_incident *incident,
                        const dm_growth_channel *channel) {
    const caller_text caller = describe_caller(&incident->place, &incident->call);
    switch (kind) {
    case DM_INCIDENT_OUT_OF_MEMORY:
        (void)fprintf(
            stderr, "out of memory: %s asked for %zu bytes and got NULL from a pool of %.1f MiB. ",
            caller.text, incident->bytes, convert_to_mib(incident->pool_bytes));
        print_suggestion(incident, channel);
        break;
    case DM_INCIDENT_BAD_FREE:
        (void)fprintf(stderr,
                      "refused a free: %s freed %p, which is not a live block of the pool. It was "
                      "freed before, or came from another heap.",
                      caller.text, incident->address);
        break;
    case DM_INCIDENT_OVERRUN:
        print_corruption("overrun", incident, caller.text);
        break;
    case DM_INCIDENT_UNDERRUN:
        print_corruption("underrun", incident, caller.text);
        break;
    case DM_INCIDENT_WRITE_AFTER_FREE:
        print_corruption("write after free", incident, caller.text);
        break;
    case DM_INCIDENT_DOUBLE_FREE:
        (void)fprintf(stderr, "double free: %s freed %p, which was freed before.", caller.text,
                      incident->address);
        break;
    case DM_INCIDENT_INTERIOR_FREE:
        (void)fprintf(stderr, "free of an interior pointer: %s freed byte %td of the block at %p.",
                      caller.text, get_offset_in_block(incident), incident->origin.block);
        break;
    case DM_INCIDENT_FOREIGN_FREE:
        (void)fprintf(stderr,
                      "free of a foreign pointer: %s freed %p, which is in no block of the pool.",
                      caller.text, incident->address);
        break;
    case DM_INCIDENT_BAD_INDEX:
        (void)fprintf(stderr, "index out of range: %s used element (%d, %d) of a %u x %u matrix.",
                      caller.text, (int)incident->index[0], (int)incident->index[1],
                      incident->shape[0], incident->shape[1]);
        break;
    case DM_INCIDENT_BAD_ELEMENT_SIZE:
        (void)fprintf(
            stderr,
            "wrong element type: %s used a type of %u bytes on a matrix whose elements have %u.",
            caller.text, incident->index[0], incident->index[1]);
        break;
    case DM_INCIDENT_SCRATCH_FREE:
        (void)fprintf(stderr,
                      "invalid free of a scratch block: %s freed %p. Only the thread that "
                      "allocated it may free it, with dm_scratch_free.",
                      caller.text, incident->address);
        break;
    case DM_INCIDENT_SCRATCH_LEAK:
        (void)fprintf(stderr,
                      "scratch leak: the block at %p was not freed before its thread ended.",
                      incident->address);
        break;
    case DM_INCIDENT_KINDS:
        break;
    }
}

void dm_print_incident(dm_incident_kind kind, const dm_incident *incident,
                       const dm_growth_channel *channel) {
    flockfile(stderr);
    (void)fputs("devmalloc: ", stderr);
    print_event(kind, incident, channel);
    print_origin(incident);
    (void)fputc('\n', stderr);
    funlockfile(stderr);
}

void dm_print_leak(const dm_site_entry *leaks) {
    const caller_text caller = describe_caller(&leaks->example_thread, &leaks->site);
    if (leaks->leaked_blocks == 1)
        dm_print_line("leak: a block of %llu bytes, allocated by %s.", leaks->leaked_bytes,
                      caller.text);
    else
        dm_print_line("leak: %llu blocks, %llu bytes in all. One has %llu bytes and was "
                      "allocated by %s.",
                      leaks->leaked_blocks, leaks->leaked_bytes, leaks->example_bytes, caller.text);
}

void dm_print_stats(int device, const dm_stats *stats, size_t spilled_bytes) {
    const size_t suggested_bytes =
        stats->high_water_bytes + (stats->high_water_bytes / HEADROOM_DIVISOR) + 1;
    const bool has_failures = stats->failed_requests != 0;
    (void)fprintf(stderr,
                  "devmalloc report for device %d\n"
                  "  pool size           %.1f MiB\n"
                  "  high-water mark     %.1f MiB\n"
                  "  largest free block  %.1f MiB\n"
                  "  leaked (still live) %zu blocks, %zu bytes\n"
                  "  failed requests     %zu\n"
                  "  refused frees       %zu\n"
                  "  suggested size      DM_POOL_SIZE=%zuM%s\n",
                  device, convert_to_mib(stats->pool_bytes),
                  convert_to_mib(stats->high_water_bytes),
                  convert_to_mib(stats->largest_free_block), stats->live_blocks, stats->live_bytes,
                  stats->failed_requests, stats->refused_frees,
                  has_failures ? suggest_mib_after_failure(stats->pool_bytes, 0)
                               : round_up_to_mib(suggested_bytes),
                  has_failures ? " or more: the pool ran out" : "");
    if (spilled_bytes != 0)
        (void)fprintf(stderr, "  spilled from scratch %zu bytes\n", spilled_bytes);
}

void dm_print_corrupt_metadata(const dm_pool *pool, dm_u32 chunk_count, dm_u64 corrupt_chunk_count,
                               dm_u64 last_chunk_index, dm_u64 faults) {
    /* In the order of the DM_FAULT_ bits of detail/maintenance/verify.h. */
    static const char *const check_names[] = {"region bitmap", "transient flag", "boundary bitmap",
                                              "free count", "spanning block"};
    flockfile(stderr);
    (void)fprintf(stderr,
                  "devmalloc: dm_check_heap: corrupt metadata in %llu of %u chunks; last "
                  "chunk_index=%llu, address=%p; failed checks",
                  corrupt_chunk_count, chunk_count, last_chunk_index,
                  (void *)(pool->data + (last_chunk_index * DM_CHUNK_BYTES)));
    const char *separator = ":";
    for (size_t i = 0; i < sizeof check_names / sizeof *check_names; ++i) {
        if ((faults >> i) & 1) {
            (void)fprintf(stderr, "%s %s", separator, check_names[i]);
            separator = ",";
        }
    }
    (void)fputs(".\n", stderr);
    funlockfile(stderr);
}
