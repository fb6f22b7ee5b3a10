/* The fake's lock, its count of calls, and failure injection. */
#include "state.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

enum { MAX_FUNCTIONS = 128 };

fake_options fake_config;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_mutex_t memory_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static thread_local unsigned lock_depth;

static struct {
    const char *name;
    unsigned count;
} calls[MAX_FUNCTIONS];

static struct {
    bool is_armed;
    unsigned skip_count;
    CUresult error;
    const char *failed_name;
} injection;

static atomic_bool is_device_blocked[FAKE_DEVICE_COUNT], is_thread_blocked;
static atomic_size_t host_allocation_count;

bool fake_lock(bool takes_both) {
    if (takes_both)
        pthread_mutex_lock(&lock);
    pthread_mutex_lock(&memory_lock);
    lock_depth++;
    return takes_both;
}

void fake_unlock(const bool *took_both) {
    lock_depth--;
    pthread_mutex_unlock(&memory_lock);
    if (*took_both)
        pthread_mutex_unlock(&lock);
}

static void set_locked(pthread_mutex_t *mutex, bool is_locked) {
    for (unsigned i = 0; i < lock_depth; ++i)
        (is_locked ? pthread_mutex_lock : pthread_mutex_unlock)(mutex);
}

void fake_set_memory_locked(bool is_locked) {
    set_locked(&memory_lock, is_locked);
}

static bool must_fail(const char *name, bool is_host_allocation) {
    if (!injection.is_armed || is_host_allocation != (injection.error == CUDA_SUCCESS) ||
        injection.skip_count-- != 0)
        return false;
    injection.is_armed = false;
    injection.failed_name = name;
    return true;
}

static unsigned *find_call_count(const char *name) {
    size_t index = 0;
    while (calls[index].name && strcmp(calls[index].name, name) != 0)
        FAKE_REQUIRE(++index < MAX_FUNCTIONS);
    calls[index].name = name;
    return &calls[index].count;
}

/* A call that the fake itself makes is neither counted nor failed. */
CUresult fake_record_call(const char *name) {
    if (lock_depth > 1)
        return CUDA_SUCCESS;
    ++*find_call_count(name);
    return must_fail(name, false) ? injection.error : CUDA_SUCCESS;
}

unsigned fake_count_calls(const char *name) {
    FAKE_LOCK();
    return *find_call_count(name);
}

void fake_inject_failure(unsigned skip_count, CUresult error) {
    FAKE_LOCK();
    injection = (typeof(injection)){true, skip_count, error, NULL};
}

const char *fake_end_injection(void) {
    FAKE_LOCK();
    injection.is_armed = false;
    return injection.failed_name;
}

void fake_block_device(int device, bool is_blocked) {
    is_device_blocked[device] = is_blocked;
}

void fake_wait_until_thread_is_blocked(void) {
    while (!is_thread_blocked)
        sched_yield();
}

/* Other threads' calls proceed meanwhile. */
void fake_wait_for_device(int device) {
    if (!is_device_blocked[device])
        return;
    set_locked(&memory_lock, false);
    set_locked(&lock, false);
    is_thread_blocked = true;
    while (is_device_blocked[device])
        sched_yield();
    is_thread_blocked = false;
    set_locked(&lock, true);
    set_locked(&memory_lock, true);
}

/* The library is compiled with these in place of libc's functions; see library_build.h. */
static bool must_allocation_fail(const char *name) {
    FAKE_LOCK_MEMORY();
    return must_fail(name, true);
}

static void *count_allocation(void *memory) {
    host_allocation_count += memory != NULL;
    return memory;
}

void *fake_malloc(size_t bytes) {
    return must_allocation_fail("malloc") ? NULL : count_allocation(malloc(bytes));
}

void *fake_calloc(size_t count, size_t bytes) {
    return must_allocation_fail("calloc") ? NULL : count_allocation(calloc(count, bytes));
}

void *fake_realloc(void *memory, size_t bytes) {
    return must_allocation_fail("realloc") ? NULL : realloc(memory, bytes);
}

/* Not counted: the library uses it for heap entries, which it reuses and never frees. */
void *fake_aligned_alloc(size_t alignment, size_t bytes) {
    return must_allocation_fail("aligned_alloc") ? NULL : aligned_alloc(alignment, bytes);
}

void fake_free(void *memory) {
    host_allocation_count -= memory != NULL;
    free(memory);
}

size_t fake_count_host_allocations(void) {
    return host_allocation_count;
}
