foreach(case plain_drop_in_has_no_shared_memory late_scratch_macro full_warp_saves_no_registers
             own_operator_new separate_allocator_file heap_functions_preserve_registers
             low_register_limit clang)
  add_test(NAME codegen_${case} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/codegen_test.sh
    ${case} ${CUDAToolkit_NVCC_EXECUTABLE} ${PROJECT_SOURCE_DIR}/include)
  set_tests_properties(codegen_${case} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

# Lets the linter find the sources.
add_library(codegen_sources OBJECT EXCLUDE_FROM_ALL late_scratch_macro.cu own_operator_new.cu)
target_link_libraries(codegen_sources PRIVATE devmalloc::devmalloc)
