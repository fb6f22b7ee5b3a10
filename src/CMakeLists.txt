# The directories are layers, in this order. Each includes only itself and those before it.
set(c_sources
  support/address_range.c
  support/context.c
  support/device_memory.c
  support/driver.c
  support/environment.c
  support/growth_service.c
  support/launch_gate.c
  support/message.c
  support/pool_size.c
  support/process.c
  support/status.c
  support/storage.c
  kernels/launch.c
  pool/checked.c
  pool/incident_log.c
  pool/lifecycle.c
  pool/modules.c
  pool/report.c
  pool/resize.c
  pool/sizing.c
  pool/stack_limit.c
  pool/stats.c
  pool/verify.c
  matrix/blocks.c
  matrix/download.c
  matrix/scratch_size.c
  matrix/shape.c
  matrix/staging.c
  matrix/upload.c
  api/call_scope.c
  api/exit_handlers.c
  api/heap_table.c
  api/matrix_api.c
  api/module_api.c
  api/pool_api.c)
set(drop_in_sources api/drop_in.c api/drop_in_allocations.c api/drop_in_launches.c
  api/drop_in_limits.c api/launch_scope.c)

add_library(devmalloc_objects OBJECT ${c_sources}
  kernels/reset.cu kernels/stats.cu kernels/transfer.cu kernels/verify.cu)
add_library(devmalloc STATIC $<TARGET_OBJECTS:devmalloc_objects>)
add_library(devmalloc_shared SHARED $<TARGET_OBJECTS:devmalloc_objects>)
add_library(devmalloc_replace STATIC ${drop_in_sources})

add_library(devmalloc::devmalloc ALIAS devmalloc)
add_library(devmalloc::shared ALIAS devmalloc_shared)
add_library(devmalloc::replace ALIAS devmalloc_replace)

# The library's kernels need no device link, whatever an enclosing project prefers.
set_target_properties(devmalloc_objects devmalloc devmalloc_shared devmalloc_replace PROPERTIES
  POSITION_INDEPENDENT_CODE ON CUDA_SEPARABLE_COMPILATION OFF
  C_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
set_target_properties(devmalloc PROPERTIES OUTPUT_NAME devmalloc_static)
set_target_properties(devmalloc_replace PROPERTIES EXPORT_NAME replace)
set_target_properties(devmalloc_shared PROPERTIES OUTPUT_NAME devmalloc EXPORT_NAME shared
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  CUDA_RUNTIME_LIBRARY Static)

# An executable must export the process's state for the libraries that it loads to share it.
set(share_state --export-dynamic-symbol=dm_process_v2)

foreach(target devmalloc_objects devmalloc devmalloc_shared)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()
foreach(target devmalloc_objects devmalloc_replace)
  target_include_directories(${target} PRIVATE .)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE DM_LIBRARY_FILE)
endforeach()
target_link_libraries(devmalloc_objects PRIVATE CUDA::toolkit)
# No CUDA runtime is named: CMake adds the one that the program's CUDA_RUNTIME_LIBRARY chooses.
target_link_libraries(devmalloc PUBLIC CUDA::toolkit)
target_link_options(devmalloc INTERFACE $<HOST_LINK:LINKER:${share_state}>)
target_link_options(devmalloc_shared PRIVATE LINKER:--exclude-libs=ALL)

add_library(devmalloc_checked INTERFACE)
add_library(devmalloc::checked ALIAS devmalloc_checked)
set_target_properties(devmalloc_checked PROPERTIES EXPORT_NAME checked)
target_compile_definitions(devmalloc_checked INTERFACE DM_CHECKED)
target_link_libraries(devmalloc_checked INTERFACE devmalloc)

# The functions that the drop-in wraps. Those of the first list have a per-thread-stream form.
set(wraps __cudaLaunchKernel cudaLaunchKernel cudaLaunchKernelExC cudaLaunchCooperativeKernel
  cudaGraphLaunch cudaMallocAsync cudaStreamBeginCapture cudaStreamBeginCaptureToGraph)
list(TRANSFORM wraps APPEND _ptsz OUTPUT_VARIABLE per_thread_wraps)
list(APPEND wraps ${per_thread_wraps} cudaGetFuncBySymbol cudaGetKernel cudaSetDevice
  cudaGraphAddKernelNode cudaGraphKernelNodeSetParams cudaGraphExecKernelNodeSetParams
  cudaGraphAddNode cudaGraphNodeSetParams cudaGraphExecNodeSetParams
  cudaDeviceGetLimit cudaDeviceSetLimit cudaDeviceReset
  cudaMalloc cudaMallocPitch cudaMalloc3D)
list(TRANSFORM wraps PREPEND --wrap=)
# One wrapper of each file, so that libraries may follow this one on the command line.
list(APPEND wraps --undefined=__wrap_cudaDeviceReset --undefined=__wrap_cudaLaunchKernel
  --undefined=__wrap_cudaMalloc --undefined=__wrap_cudaDeviceSetLimit)

target_link_libraries(devmalloc_replace PUBLIC devmalloc)
target_compile_options(devmalloc_replace INTERFACE
  "$<$<COMPILE_LANGUAGE:CUDA>:-DDM_REPLACE_MALLOC;-DDM_DROP_IN>"
  $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--pre-include=devmalloc/devmalloc.h>
  $<$<COMPILE_LANG_AND_ID:CUDA,Clang>:--include=devmalloc/devmalloc.h>)
foreach(flag ${wraps})
  target_link_options(devmalloc_replace INTERFACE $<HOST_LINK:LINKER:${flag}>)
endforeach()

set(DEVMALLOC_LINKER_FLAGS ${share_state} PARENT_SCOPE)
set(DEVMALLOC_WRAP_FLAGS ${wraps} PARENT_SCOPE)
list(APPEND c_sources ${drop_in_sources})
list(TRANSFORM c_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(DEVMALLOC_C_SOURCES ${c_sources} PARENT_SCOPE)
