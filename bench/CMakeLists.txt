function(onefold_add_bench name)
  add_executable(${name} ${ARGN})
  onefold_set_flags(${name})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PRIVATE onefold)
endfunction()

onefold_add_bench(bench_reduce_cpu reduce_cpu.cpp)
onefold_add_simd_sources(bench_reduce_cpu plain_sum.cpp)

if(ONEFOLD_HAS_CUDA)
  onefold_add_bench(bench_reduce_gpu reduce_gpu.cu)
  # CUB's reproducible sum needs CCCL 3.1, which is newer than CUDA 13.0's own. Without it that column is empty.
  set(ONEFOLD_CCCL_INCLUDE "" CACHE PATH "The headers of a newer CCCL, for the benchmark's peer")
  if(ONEFOLD_CCCL_INCLUDE)
    target_include_directories(bench_reduce_gpu BEFORE PRIVATE ${ONEFOLD_CCCL_INCLUDE})
  endif()
endif()
