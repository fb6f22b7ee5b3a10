#!/usr/bin/env bash
# Checks the device code that the drop-in gives under one set of compiler options:
#   codegen_test.sh CASE NVCC INCLUDE_DIRECTORY
set -euo pipefail
test_case=$1
nvcc=("$2" -arch=sm_90)
toolkit=$(dirname "$(dirname "$(realpath "$2")")")
drop_in=(-I"$3" -DDM_REPLACE_MALLOC -include devmalloc/devmalloc.h)
sources=$(realpath "$(dirname "$0")")
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
cd "$temp_directory"
touch empty.cu

fail() {
    echo "$test_case: $*"
    exit 1
}

assert_no_built_in_calls() {
    grep -q dm_entry_free "$1" || fail "$1 does not call the allocator"
    ! grep '^\.extern \.func' "$1" || fail "$1 calls the built-in heap"
}

# Links the given cubins, and checks that no heap function is left for the driver to resolve.
assert_link_replaces_heap() {
    "${nvcc[@]}" -dlink -cubin "$@" -o linked.cubin
    readelf --symbols --wide linked.cubin >symbols 2>/dev/null
    grep -q dm_entry_aligned_alloc symbols || fail "the link dropped the allocator"
    ! grep -E ' UND .*(malloc|free)$' symbols || fail "the link uses the built-in heap"
}

case $test_case in
plain_drop_in_has_no_shared_memory)
    "${nvcc[@]}" -std=c++14 -Werror all-warnings "${drop_in[@]}" -ptx "$sources/heap_calls.cu" -o out.ptx
    assert_no_built_in_calls out.ptx
    ! grep '\.shared' out.ptx || fail "the plain drop-in uses shared memory"
    ;;
late_scratch_macro)
    "${nvcc[@]}" -Werror all-warnings "${drop_in[@]}" -ptx "$sources/late_scratch_macro.cu" -o out.ptx
    assert_no_built_in_calls out.ptx
    grep -q dm_arena_directory out.ptx || fail "malloc does not use the scratch allocator"
    ;;
full_warp_saves_no_registers)
    "${nvcc[@]}" "${drop_in[@]}" -cubin --resource-usage "$sources/heap_calls.cu" -o out.cubin 2>usage
    frames=$(grep -A1 'properties for .*dm_entry_.*_for_warp' usage | grep -c ' 0 bytes stack frame')
    ((frames == 2)) || fail "a full warp's malloc or free has a stack frame"
    ;;
own_operator_new)
    "${nvcc[@]}" "${drop_in[@]}" -DDM_KEEP_OPERATOR_NEW --keep-device-functions -ptx \
        "$sources/own_operator_new.cu" -o out.ptx
    assert_no_built_in_calls out.ptx
    ;;
separate_allocator_file)
    # The program's file has no drop-in option, so spill warnings cover its own code alone.
    "${nvcc[@]}" -rdc=true -Werror all-warnings -Xptxas -warn-spills -cubin \
        "$sources/own_operator_new.cu" -o program.cubin
    "${nvcc[@]}" -rdc=true "${drop_in[@]}" -cubin empty.cu -o allocator.cubin
    assert_link_replaces_heap program.cubin allocator.cubin
    ;;
heap_functions_preserve_registers)
    # A kernel's register count is the highest of all the functions that it can reach.
    echo '__global__ void kernel(void **p) {
        free(p[0]); p[0] = malloc(48); p[1] = __nv_aligned_device_malloc(48, 64); }' >program.cu
    "${nvcc[@]}" -rdc=true -maxrregcount=32 -cubin program.cu -o program.cubin
    for option in -O3 -G -DDM_CHECKED -DDM_REPLACE_MALLOC_SCRATCH; do
        "${nvcc[@]}" -rdc=true "${drop_in[@]}" "$option" -cubin empty.cu -o allocator.cubin
        registers=$("${nvcc[@]}" -dlink -cubin --resource-usage program.cubin allocator.cubin 2>&1 |
            grep -A1 "'_Z6kernel" | grep -oP 'used \K\d+(?= registers)')
        ((registers <= 32)) || fail "with $option the heap functions use $registers registers"
    done
    ;;
low_register_limit)
    "${nvcc[@]}" -rdc=true -maxrregcount=24 -DDM_MAX_REGISTERS=24 "${drop_in[@]}" -cubin \
        "$sources/heap_calls.cu" -o program.cubin
    assert_link_replaces_heap program.cubin
    ;;
clang)
    command -v clang++-22 || exit 77
    clang++-22 -x cuda -O2 -S --cuda-device-only --cuda-path="$toolkit" --cuda-gpu-arch=sm_90 \
        -Wall -Wextra -Werror -Wno-unknown-cuda-version "${drop_in[@]}" \
        "$sources/own_operator_new.cu" -o out.ptx
    assert_no_built_in_calls out.ptx
    "${nvcc[@]}" -cubin out.ptx -o out.cubin
    ;;
*) fail "no such case" ;;
esac
