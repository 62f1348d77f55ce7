# CUB's reproducible sum needs CCCL 3.1, which is newer than CUDA 13.0's own. Without it that column is empty.
# The other programs keep the toolkit's CUB, whose scan is the faster on an H100.
set(ONEFOLD_CCCL_INCLUDE "" CACHE PATH "The headers of a newer CCCL, for bench_reduce_gpu")

add_library(plain_sum STATIC)
onefold_add_simd_sources(plain_sum plain_sum.cpp)

file(GLOB sources CONFIGURE_DEPENDS *_cpu.cpp)
if(ONEFOLD_HAS_CUDA)
  file(GLOB gpu_sources CONFIGURE_DEPENDS *_gpu.cu)
endif()
foreach(source IN LISTS sources gpu_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(bench_${name} ${source})
  onefold_set_flags(bench_${name})
  target_include_directories(bench_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  if(name STREQUAL reduce_gpu)
    target_include_directories(bench_${name} PRIVATE ${ONEFOLD_CCCL_INCLUDE})
  endif()
  target_link_libraries(bench_${name} PRIVATE onefold plain_sum)
  if(TARGET onefold_cli)
    add_dependencies(bench_${name} onefold_cli)
  endif()
endforeach()
