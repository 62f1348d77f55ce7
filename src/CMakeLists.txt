add_library(onefold STATIC
  api/arguments.cpp
  api/device.cpp
  api/reduce.cpp
  api/summary.cpp
  api/summary_bytes.cpp
  base/dtype.cpp
  base/int128.cpp
  base/text.cpp
  cpu/reduce.cpp
  cpu/targets.cpp
  cpu/threads.cpp
  io/array_file.cpp
  io/file.cpp
  io/fortran_order.cpp
  io/npy_header.cpp
  io/summarize.cpp
)
add_library(onefold::onefold ALIAS onefold)
onefold_set_flags(onefold)
onefold_add_simd_sources(onefold cpu/simd/reduce.cpp)
target_include_directories(onefold
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE .)

find_package(Threads REQUIRED)
target_link_libraries(onefold PRIVATE Threads::Threads)

if(ONEFOLD_HAS_CUDA)
  # An object library, so that a consumer of `onefold` need not enable the CUDA language.
  add_library(onefold_kernels OBJECT
    cuda/reduce/describe.cu
    cuda/reduce/extremes.cu
    cuda/reduce/sum.cu
  )
  onefold_set_flags(onefold_kernels)
  target_include_directories(onefold_kernels PRIVATE . ${PROJECT_SOURCE_DIR}/include)
  target_sources(onefold PRIVATE
    $<TARGET_OBJECTS:onefold_kernels>
    cuda/launch.cpp
    cuda/memory.cpp
    cuda/reduce/calls.cpp
    cuda/runtime.cpp
    cuda/slots.cpp
  )
  target_link_libraries(onefold PUBLIC CUDA::cudart_static)
else()
  target_sources(onefold PRIVATE cuda/no_cuda.cpp)
endif()
