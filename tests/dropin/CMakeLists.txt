find_package(Eigen3 REQUIRED NO_MODULE)

add_executable(dm_unchanged_matrices matrices.cu)
target_link_libraries(dm_unchanged_matrices PRIVATE devmalloc::replace)

add_library(dm_built_in STATIC built_in.cu)

# The scene's files, as a library to link and as one to load, and the test of both.
function(add_replacement_test name library_type rdc)
  add_library(${name}_scene OBJECT scene_build.cu scene_delete.cu)
  add_library(${name}_linked ${library_type} $<TARGET_OBJECTS:${name}_scene>)
  add_library(${name}_plugin MODULE $<TARGET_OBJECTS:${name}_scene>)
  dm_add_test(${name}_test GPU SOURCES forms.cu replacement_test.cu LIBRARIES ${name}_linked)
  foreach(target ${name}_scene ${name}_linked ${name}_plugin ${name}_test)
    target_link_libraries(${target} PRIVATE devmalloc::replace)
    target_compile_options(${target} PRIVATE ${ARGN})
    set_target_properties(${target} PROPERTIES
      CUDA_SEPARABLE_COMPILATION ${rdc} POSITION_INDEPENDENT_CODE ON)
  endforeach()
  target_link_libraries(${name}_test PRIVATE dm_test_blocks)
  target_compile_definitions(${name}_test PRIVATE PLUGIN="$<TARGET_FILE_NAME:${name}_plugin>")
  add_dependencies(${name}_test ${name}_plugin)
endfunction()

add_replacement_test(dm_replace SHARED OFF)
add_replacement_test(dm_replace_rdc STATIC ON)
set_property(TEST dm_replace_rdc_test APPEND PROPERTY LABELS memcheck_only) # dynamic parallelism
add_replacement_test(dm_replace_debug STATIC OFF -G --default-stream=per-thread)

add_library(dm_unflagged_calls OBJECT unflagged_calls.cu)
dm_add_test(dm_unflagged_test GPU SOURCES unflagged_test.cu
  LIBRARIES dm_unflagged_calls devmalloc::replace)
set_target_properties(dm_unflagged_calls dm_unflagged_test PROPERTIES CUDA_SEPARABLE_COMPILATION ON)

dm_add_test(dm_drop_in_test GPU SOURCES launch_test.cu coexistence_test.cu program_test.c
  LIBRARIES devmalloc::replace dm_built_in dm_test_blocks Eigen3::Eigen)
set_source_files_properties(coexistence_test.cu PROPERTIES COMPILE_OPTIONS --expt-relaxed-constexpr)
add_dependencies(dm_drop_in_test dm_unchanged_matrices)

dm_add_test(dm_drop_in_semantics_test GPU SOURCES semantics_test.cu full_constant_memory.cu
  LIBRARIES devmalloc::replace dm_built_in)

# Every file of this program has the drop-in's flags, which the retry of cudaMalloc requires.
dm_add_test(dm_growth_test GPU SOURCES growth_test.cu LIBRARIES devmalloc::replace)
set_property(TEST dm_growth_test APPEND PROPERTY LABELS no_sanitizer) # the pool is fixed there

add_test(NAME dm_symbols_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/symbols_test.sh
  ${CMAKE_CUDA_COMPILER} ${PROJECT_SOURCE_DIR}/include)
