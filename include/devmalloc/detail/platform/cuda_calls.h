/* Function qualifiers and calling conventions on a GPU. They decide how many registers the
 * allocator costs a kernel. */
#ifndef DEVMALLOC_DETAIL_PLATFORM_CUDA_CALLS_H
#define DEVMALLOC_DETAIL_PLATFORM_CUDA_CALLS_H

/* With -rdc a function is compiled once for all its callers, so it must fit the lowest register
 * limit among them. 32 fits any launch bounds. A lower -maxrregcount needs the same value here. */
#ifndef DM_MAX_REGISTERS
#define DM_MAX_REGISTERS 32
#endif
#if defined(__CUDACC_RDC__) && !defined(__clang__)
#define DM_REGISTER_CAP __local_maxnreg__(DM_MAX_REGISTERS)
#else
#define DM_REGISTER_CAP
#endif

/* A debug build gives every inlined value a register of its own, so it inlines nothing. */
#ifdef __CUDACC_DEBUG__
#define DM_INLINE static __device__ inline DM_REGISTER_CAP
#else
#define DM_INLINE static __device__ __forceinline__
#endif
#define DM_NOINLINE static __device__ __attribute__((noinline, unused)) DM_REGISTER_CAP
#define DM_NO_UNROLL _Pragma("unroll 1")
/* At the top of a loop, keeps the compiler from computing what depends on a 32-bit `variable`
 * before the loop, where each such value would occupy a register across the loop's calls. */
#define DM_PREVENT_HOISTING(variable) asm volatile("" : "+r"(variable))
#define DM_PREVENT_HOISTING64(variable) asm volatile("" : "+l"(variable))
#define DM_ASSERT(condition) ((void)0) /* checked on the simulator only */

/* Calls a function by its calling convention, which taking its address forces. An ordinary call
 * adds the callee's registers to the caller's. With the convention a kernel needs only the greater
 * of the two counts, and the callee saves registers in local memory. */
#define DM_ABI_CALL(function) (dm_take_address(&(function)), function)

/* An ordinary call that keeps DM_REGISTER_CAP. A function loses the cap when the compiler drops an
 * argument on which all callers agree, which it cannot do once the address is taken. */
#ifdef __CUDACC_RDC__
#define DM_CAPPED_CALL(function) DM_ABI_CALL(function)
#else
#define DM_CAPPED_CALL(function) (function)
#endif

template <typename Pointer> DM_INLINE void dm_take_address(Pointer pointer) {
    asm volatile("" : : "l"(pointer));
}

#endif
