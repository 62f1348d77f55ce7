# A source's folder says how it is built.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp *.cu)
function(select_sources result mode pattern)
  list(FILTER sources ${mode} REGEX ${pattern})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()
select_sources(common_sources EXCLUDE "^(cuda|no_cuda|mpi|no_mpi|cpu/simd|text|datasets|tables)/")
select_sources(reader_sources INCLUDE "^(text|datasets|tables)/")
select_sources(simd_sources INCLUDE "^cpu/simd/")
select_sources(kernel_sources INCLUDE "^cuda/.*cu$")
select_sources(cuda_sources INCLUDE "^cuda/.*cpp$")
select_sources(no_cuda_sources INCLUDE "^no_cuda/")

add_library(onefold STATIC ${common_sources})
add_library(onefold::onefold ALIAS onefold)
onefold_set_flags(onefold)
onefold_precompile(onefold)
onefold_add_simd_sources(onefold ${simd_sources})
target_include_directories(onefold
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE .)

# The headers alone, for a program that has only an Accumulator.
add_library(onefold_accumulator INTERFACE)
add_library(onefold::accumulator ALIAS onefold_accumulator)
set_target_properties(onefold_accumulator PROPERTIES EXPORT_NAME accumulator)
target_compile_features(onefold_accumulator INTERFACE cxx_std_17)
target_include_directories(onefold_accumulator
  INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

find_package(Threads REQUIRED)
target_link_libraries(onefold PRIVATE Threads::Threads)

if(ONEFOLD_HAS_CUDA)
  # An object library, so that a consumer of `onefold` need not enable the CUDA language.
  add_library(onefold_kernels OBJECT ${kernel_sources})
  onefold_set_flags(onefold_kernels)
  target_include_directories(onefold_kernels PRIVATE . ${PROJECT_SOURCE_DIR}/include)
  target_sources(onefold PRIVATE $<TARGET_OBJECTS:onefold_kernels> ${cuda_sources})
  list(JOIN ONEFOLD_CUDA_ARCHITECTURES " " architectures)
  set_source_files_properties(cuda/runtime/devices.cpp PROPERTIES COMPILE_DEFINITIONS "ONEFOLD_CUDA_ARCHITECTURES=\"${architectures}\"")
  target_link_libraries(onefold PUBLIC CUDA::cudart_static)
else()
  target_sources(onefold PRIVATE ${no_cuda_sources})
endif()

# What reads the command line's inputs. The library and the Python package need none of it.
if(ONEFOLD_CLI OR ONEFOLD_TESTS)
  find_package(LibArchive REQUIRED)
  find_package(ZLIB REQUIRED)
  find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
  find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
  add_library(onefold_readers STATIC ${reader_sources})
  onefold_set_flags(onefold_readers)
  onefold_precompile(onefold_readers <filesystem>)
  target_include_directories(onefold_readers PUBLIC . PRIVATE ${UTF8PROC_INCLUDE_DIR})
  target_link_libraries(onefold_readers PUBLIC onefold PRIVATE LibArchive::LibArchive ZLIB::ZLIB ${UTF8PROC_LIBRARY})
endif()
