/* Device memory: allocations, pinned host memory and the virtual memory API. */
#include "state.h"

#include <string.h>
#include <sys/mman.h>

/* NOLINTBEGIN(performance-no-int-to-ptr) */
enum {
    PAGE_BYTES = 2 << 20,
    ALLOCATION_ALIGNMENT = 256,
    MAX_POISONED_BYTES = 1 << 20,
    POISON = 0xCD
};

typedef enum range_kind {
    ALLOCATION,
    VARIABLE,
    PINNED,
    RESERVATION,
    MAPPING,
    KIND_COUNT
} range_kind;

typedef struct memory_range {
    range_kind kind;
    char *start;
    size_t bytes;
    unsigned long long buffer_id;
    CUcontext context; /* NULL if the range outlives its context */
    const fake_file *file;
    int device;
    unsigned access_mask; /* a bit for each device that may access a mapping */
    struct memory_range *next;
} memory_range;

typedef struct physical_memory {
    size_t bytes;
    int device;
    bool is_mapped; /* its mapping then accounts for it */
} physical_memory;

static memory_range *ranges;
static size_t used_bytes[FAKE_DEVICE_COUNT];
static size_t handle_count;

static void add_range(memory_range range) {
    static unsigned long long last_buffer_id;
    range.buffer_id = ++last_buffer_id;
    range.next = ranges;
    ranges = malloc(sizeof range);
    FAKE_REQUIRE(ranges != NULL);
    *ranges = range;
    if (range.kind == ALLOCATION || range.kind == MAPPING)
        used_bytes[range.device] += range.bytes;
}

static bool contains_address(const memory_range *range, CUdeviceptr address) {
    return address - (CUdeviceptr)range->start < range->bytes;
}

/* Returns the range, other than a reservation, that contains `address`, or NULL. */
static memory_range *find_range(CUdeviceptr address) {
    memory_range *range = ranges;
    while (range && (range->kind == RESERVATION || !contains_address(range, address)))
        range = range->next;
    return range;
}

static void remove_range(range_kind kind, CUdeviceptr start) {
    memory_range **link = &ranges;
    while (*link && ((*link)->kind != kind || (CUdeviceptr)(*link)->start != start))
        link = &(*link)->next;
    memory_range *const range = *link;
    FAKE_REQUIRE(range != NULL);
    *link = range->next;
    if (kind == ALLOCATION || kind == MAPPING)
        used_bytes[range->device] -= range->bytes;
    if (kind == ALLOCATION || kind == VARIABLE)
        free(range->start);
    free(range);
}

void *fake_allocate(CUcontext context, size_t bytes, const fake_file *file) {
    void *memory = NULL;
    if (!file && bytes > FAKE_DEVICE_BYTES - used_bytes[context->device])
        return NULL;
    FAKE_REQUIRE(posix_memalign(&memory, ALLOCATION_ALIGNMENT, bytes) == 0);
    memset(memory, file ? 0 : POISON, bytes < MAX_POISONED_BYTES ? bytes : MAX_POISONED_BYTES);
    add_range((memory_range){.kind = file ? VARIABLE : ALLOCATION,
                             .start = memory,
                             .bytes = bytes,
                             .context = context,
                             .file = file,
                             .device = context->device});
    return memory;
}

void fake_release(void *memory) {
    if (memory)
        remove_range(ALLOCATION, (CUdeviceptr)memory);
}

void *fake_find_variable(CUcontext context, const fake_file *file) {
    for (const memory_range *range = ranges; range; range = range->next)
        if (range->file == file && range->context == context)
            return range->start;
    return NULL;
}

/* Removes the ranges of `context` and those of `file`. One of the two is NULL. */
static void remove_ranges(CUcontext context, const fake_file *file) {
    for (memory_range *range = ranges, *next = NULL; range; range = next) {
        next = range->next;
        if (context ? range->context == context : range->file == file)
            remove_range(range->kind, (CUdeviceptr)range->start);
    }
}

void fake_release_context_memory(CUcontext context) {
    remove_ranges(context, NULL);
}

void fake_unload_file(const fake_file *file) {
    FAKE_LOCK();
    remove_ranges(NULL, file);
}

fake_resources fake_count_resources(void) {
    FAKE_LOCK();
    size_t counts[KIND_COUNT] = {};
    for (const memory_range *range = ranges; range; range = range->next)
        counts[range->kind]++;
    return (fake_resources){
        used_bytes[0] + used_bytes[1], counts[ALLOCATION] + counts[MAPPING] + handle_count,
        counts[RESERVATION],           counts[PINNED],
        fake_count_streams(),          fake_count_host_allocations()};
}

bool fake_can_device_access(int device, const void *address) {
    FAKE_LOCK();
    const memory_range *const range = find_range((CUdeviceptr)address);
    return range && (range->access_mask >> device) & 1;
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
    FAKE_BEGIN_CONTEXT_CALL();
    *total = FAKE_DEVICE_BYTES;
    *free = *total - used_bytes[context->device];
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
    FAKE_BEGIN_CONTEXT_CALL();
    FAKE_TRY(fake_check_capture_mode());
    *dptr = (CUdeviceptr)fake_allocate(context, bytesize, NULL);
    return *dptr ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFree(CUdeviceptr dptr) {
    FAKE_LOCK();
    fake_wait_for_device(fake_get_current_context()->device);
    fake_release((void *)dptr);
    return fake_record_call(__func__);
}

CUresult cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream) {
    FAKE_BEGIN_CALL();
    return fake_config.lacks_virtual_memory ? CUDA_ERROR_NOT_SUPPORTED : cuMemAlloc(dptr, bytesize);
}

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream) {
    FAKE_LOCK();
    fake_release((void *)dptr);
    return fake_record_call(__func__);
}

CUresult cuMemHostRegister(void *p, size_t bytesize, unsigned) {
    FAKE_BEGIN_CONTEXT_CALL();
    FAKE_TRY(fake_check_capture_mode());
    if (find_range((CUdeviceptr)p))
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    add_range((memory_range){.kind = PINNED, .start = p, .bytes = bytesize, .context = context});
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *p) {
    FAKE_LOCK();
    remove_range(PINNED, (CUdeviceptr)p);
    return fake_record_call(__func__);
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pdptr, void *p, unsigned) {
    FAKE_BEGIN_CONTEXT_CALL();
    *pdptr = (CUdeviceptr)p;
    return find_range(*pdptr) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): as cuda.h declares it */
CUresult cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute *attributes,
                                void **data, CUdeviceptr ptr) {
    FAKE_BEGIN_CALL();
    const memory_range *const range = find_range(ptr);
    for (unsigned i = 0; i < numAttributes; ++i) {
        if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *(unsigned *)data[i] = range ? CU_MEMORYTYPE_DEVICE : 0;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_POINTER)
            *(CUdeviceptr *)data[i] = range ? ptr : 0;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_BUFFER_ID)
            *(unsigned long long *)data[i] = range ? range->buffer_id : 0;
        else
            return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream) {
    static const char zeros[sizeof(void *)];
    FAKE_BEGIN_CONTEXT_CALL();
    const memory_range *const range = find_range(dst);
    FAKE_REQUIRE(range || find_range(src));
    if (range && range->kind == VARIABLE) {
        const bool replaces_pool = memcmp((void *)dst, zeros, sizeof zeros) != 0 &&
                                   memcmp((void *)dst, (void *)src, sizeof zeros * 3) != 0;
        FAKE_REQUIRE(range->context == context);
        FAKE_REQUIRE(!replaces_pool || !fake_has_pending_kernel(context, hStream));
    }
    if (fake_enqueue(hStream, false))
        memcpy((void *)dst, (void *)src, ByteCount);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream) {
    FAKE_BEGIN_CONTEXT_CALL();
    FAKE_REQUIRE(find_range(dstDevice) != NULL);
    if (fake_enqueue(hStream, false))
        memset((void *)dstDevice, uc, N);
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *,
                                       CUmemAllocationGranularity_flags) {
    FAKE_BEGIN_CALL();
    *granularity = PAGE_BYTES;
    return fake_config.lacks_virtual_memory ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

static char *map_inaccessible(char *address, size_t bytes) {
    char *const mapped =
        mmap(address, bytes, PROT_NONE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0), -1, 0);
    FAKE_REQUIRE(mapped != MAP_FAILED);
    return mapped;
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr,
                             unsigned long long) {
    FAKE_BEGIN_CALL();
    FAKE_REQUIRE(size % PAGE_BYTES == 0 && !fake_config.lacks_virtual_memory);
    alignment = alignment != 0 ? alignment : PAGE_BYTES;
    char *const mapped = map_inaccessible(NULL, size + alignment);
    const size_t padding = alignment - ((size_t)mapped % alignment);
    munmap(mapped, padding);
    munmap(mapped + padding + size, alignment - padding);
    add_range((memory_range){.kind = RESERVATION, .start = mapped + padding, .bytes = size});
    *ptr = (CUdeviceptr)mapped + padding;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size) {
    FAKE_LOCK();
    FAKE_REQUIRE(find_range(ptr) == NULL);
    remove_range(RESERVATION, ptr);
    munmap((void *)ptr, size);
    return fake_record_call(__func__);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *prop, unsigned long long) {
    FAKE_BEGIN_MEMORY_CALL();
    FAKE_REQUIRE(size != 0 && size % PAGE_BYTES == 0);
    if (size > FAKE_DEVICE_BYTES - used_bytes[prop->location.id])
        return CUDA_ERROR_OUT_OF_MEMORY;
    physical_memory *const memory = malloc(sizeof *memory);
    FAKE_REQUIRE(memory != NULL);
    *memory = (physical_memory){size, prop->location.id, false};
    used_bytes[memory->device] += size;
    *handle = (CUmemGenericAllocationHandle)memory;
    handle_count++;
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    FAKE_LOCK_MEMORY();
    physical_memory *const memory = (physical_memory *)handle;
    if (!memory->is_mapped)
        used_bytes[memory->device] -= memory->bytes;
    free(memory);
    handle_count--;
    return fake_record_call(__func__);
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t, CUmemGenericAllocationHandle handle,
                  unsigned long long) {
    FAKE_BEGIN_MEMORY_CALL();
    physical_memory *const memory = (physical_memory *)handle;
    FAKE_REQUIRE(size == memory->bytes && ptr % PAGE_BYTES == 0 && !find_range(ptr));
    memory->is_mapped = true;
    used_bytes[memory->device] -= size;
    add_range((memory_range){
        .kind = MAPPING, .start = (char *)ptr, .bytes = size, .device = memory->device});
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size) {
    FAKE_LOCK_MEMORY();
    const memory_range *const range = find_range(ptr);
    FAKE_REQUIRE(range && range->bytes == size);
    remove_range(MAPPING, ptr);
    map_inaccessible((char *)ptr, size);
    return fake_record_call(__func__);
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t) {
    FAKE_BEGIN_MEMORY_CALL();
    for (CUdeviceptr address = ptr; address < ptr + size;) {
        memory_range *const range = find_range(address);
        FAKE_REQUIRE(range && (range->device == desc->location.id || fake_config.has_peer_access));
        range->access_mask |= 1U << desc->location.id;
        address += range->bytes;
    }
    mprotect((void *)ptr, size, PROT_READ | PROT_WRITE);
    memset((void *)ptr, POISON, size < MAX_POISONED_BYTES ? size : MAX_POISONED_BYTES);
    return CUDA_SUCCESS;
}
/* NOLINTEND(performance-no-int-to-ptr) */
