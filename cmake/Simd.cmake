set(ONEFOLD_SIMD_TARGETS SCALAR)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND ONEFOLD_SIMD_TARGETS AVX2 AVX512)
endif()

# src/cpu/isa.cpp tests the CPU for the same features.
set(ONEFOLD_FLAGS_AVX2 -mavx2 -mfma -mbmi2 -mf16c)
set(ONEFOLD_FLAGS_AVX512 ${ONEFOLD_FLAGS_AVX2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)

# Compiles the sources into `target` once for each instruction set. Always optimised, since an unoptimised
# build would emit shared copies of inline functions that hold wide instructions.
function(onefold_add_simd_sources target)
  foreach(simd IN LISTS ONEFOLD_SIMD_TARGETS)
    set(objects ${target}_${simd})
    add_library(${objects} OBJECT ${ARGN})
    onefold_set_flags(${objects})
    target_include_directories(${objects} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
    target_compile_definitions(${objects} PRIVATE ONEFOLD_TARGET_${simd})
    target_compile_options(${objects} PRIVATE -O3 -fno-trapping-math ${ONEFOLD_FLAGS_${simd}})
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${objects}>)
  endforeach()
endfunction()
