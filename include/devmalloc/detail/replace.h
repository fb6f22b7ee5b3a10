/* The drop-in: definitions that replace CUDA's heap functions. They exist in the device pass only,
 * so host code keeps libc's. devmalloc.h includes this after the functions that it calls. */
#ifndef DEVMALLOC_DETAIL_REPLACE_H
#define DEVMALLOC_DETAIL_REPLACE_H
#ifdef __CUDA_ARCH__

#ifndef __CUDACC_RTC__
#include <new>
#endif

/* The replacements choose their allocator by overload resolution at the end of the file, where
 * templates are instantiated. replace_scratch.h can therefore add better overloads later, even if
 * the build pre-included this header. */
namespace {
struct dm_file_tag {};

__device__ __forceinline__ __attribute__((unused)) void *dm_malloc_for_file(const dm_file_tag *,
                                                                            size_t bytes) {
    return dm_compact_malloc(bytes);
}
__device__ __forceinline__ __attribute__((unused)) void dm_free_for_file(const dm_file_tag *,
                                                                         void *block) {
    dm_compact_free(block);
}

template <typename Tag = dm_file_tag>
__device__ __forceinline__ void *dm_replaced_malloc(size_t bytes) {
    return dm_malloc_for_file((Tag *)nullptr, bytes);
}
template <typename Tag = dm_file_tag>
__device__ __forceinline__ void dm_replaced_free(void *block) {
    dm_free_for_file((Tag *)nullptr, block);
}
} // namespace

/* Code that this header does not reach links against the C functions: other files of an -rdc link,
 * the device runtime's cudaMalloc, and the compiler's own operator new. A caller in another file
 * expects them to preserve every register above R31, as CUDA's do, so they need the register cap.
 */
#ifdef DM_KEEP_OPERATOR_NEW
#define DM_LINKABLE __attribute__((weak)) DM_REGISTER_CAP
#elif defined(__CUDACC_RDC__)
#define DM_LINKABLE __attribute__((used)) __forceinline__ DM_REGISTER_CAP
#else
#define DM_LINKABLE __forceinline__
#endif

/* The execution space and exception specification of the declarations that are defined here. */
#ifdef __clang__
#define DM_HEAP_FUNCTION __device__
#else
#define DM_HEAP_FUNCTION __host__ __device__
#endif
#if defined(__clang__) || defined(__CUDACC_RTC__)
#define DM_NOEXCEPT
#else
#define DM_NOEXCEPT noexcept
#endif

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
extern "C" DM_LINKABLE DM_HEAP_FUNCTION void *malloc(size_t bytes) DM_NOEXCEPT {
    return dm_replaced_malloc(bytes);
}
extern "C" DM_LINKABLE DM_HEAP_FUNCTION void free(void *block) DM_NOEXCEPT {
    dm_replaced_free(block);
}

/* The private names behind __nv_aligned_device_malloc and cuda::std::aligned_alloc. */
inline __device__ void *__nv_aligned_device_malloc_impl(size_t bytes, size_t alignment) {
    return dm_compact_aligned_alloc(alignment, bytes);
}
extern "C" DM_LINKABLE __device__ void *__cuda_syscall_aligned_malloc(size_t bytes,
                                                                      size_t alignment) {
    return dm_compact_aligned_alloc(alignment, bytes);
}

/* clang's own device operators call the malloc and free above. */
#if !defined(__clang__) && !defined(DM_KEEP_OPERATOR_NEW)
#pragma nv_diagnostic push
#pragma nv_diag_suppress 2620  /* a replacement function is declared inline */
#pragma nv_diag_suppress 20040 /* the nothrow forms were declared for the host alone */
#pragma nv_diag_suppress 541   /* NVRTC's aligned forms are noexcept, unlike libstdc++'s */

#define DM_REPLACE_NEW(parameters, allocation)                                                     \
    __forceinline__ DM_HEAP_FUNCTION void *operator new parameters {                               \
        return allocation;                                                                         \
    }                                                                                              \
    __forceinline__ DM_HEAP_FUNCTION void *operator new[] parameters {                             \
        return allocation;                                                                         \
    }

#define DM_REPLACE_DELETE(...)                                                                     \
    __forceinline__ DM_HEAP_FUNCTION void operator delete(__VA_ARGS__) DM_NOEXCEPT {               \
        dm_replaced_free(block);                                                                   \
    }                                                                                              \
    __forceinline__ DM_HEAP_FUNCTION void operator delete[](__VA_ARGS__) DM_NOEXCEPT {             \
        dm_replaced_free(block);                                                                   \
    }

/* If the compiler reports that a program redefines one of these, see "A program's own operator
 * new" in docs/drop-in.md. */
DM_REPLACE_NEW((size_t bytes), dm_replaced_malloc(bytes))
DM_REPLACE_DELETE(void *block)
#if __cplusplus >= 201402L
DM_REPLACE_DELETE(void *block, size_t)
#endif

#ifdef __cpp_aligned_new
DM_REPLACE_NEW((size_t bytes, std::align_val_t alignment),
               dm_compact_aligned_alloc((size_t)alignment, bytes))
DM_REPLACE_DELETE(void *block, std::align_val_t)
DM_REPLACE_DELETE(void *block, size_t, std::align_val_t)
#endif

#ifndef __CUDACC_RTC__
DM_REPLACE_NEW((size_t bytes, const std::nothrow_t &) noexcept, dm_replaced_malloc(bytes))
DM_REPLACE_DELETE(void *block, const std::nothrow_t &)
#ifdef __cpp_aligned_new
DM_REPLACE_NEW((size_t bytes, std::align_val_t alignment, const std::nothrow_t &) noexcept,
               dm_compact_aligned_alloc((size_t)alignment, bytes))
DM_REPLACE_DELETE(void *block, std::align_val_t, const std::nothrow_t &)
#endif
#endif

#pragma nv_diagnostic pop
#endif
/* NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */

#endif
#endif
