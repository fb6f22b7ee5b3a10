set(shadow_sources ../support/churn.c ../support/shadow.c)

dm_add_test(core_test
  SOURCES alloc_family_test.c capacity_test.c growth_test.c malloc_free_test.c random_test.c
          schedules_test.c steady_state_test.c ${shadow_sources}
  LIBRARIES dm_sim)

foreach(sanitizer tsan asan)
  add_executable(threads_${sanitizer} threads.c ${shadow_sources})
  target_link_libraries(threads_${sanitizer} PRIVATE dm_sim_${sanitizer})
  add_test(NAME threads_${sanitizer} COMMAND threads_${sanitizer})
  set_tests_properties(threads_${sanitizer} PROPERTIES
    TIMEOUT 600 ENVIRONMENT TSAN_OPTIONS=halt_on_error=1)
endforeach()
