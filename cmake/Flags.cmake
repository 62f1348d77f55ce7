# The flags of every target of ours. They come after a parent project's, so its -ffast-math cannot reach
# the arithmetic, and nothing is fused unless the code says fma.
function(onefold_set_flags target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-fast-math;-ffp-contract=off;-fno-math-errno;-Wall;-Wextra>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-fmad=false;-ftz=false;-prec-div=true;-prec-sqrt=true>"
    # Fields that only the CUDA back end reads, and a call inside libstdc++ 12's stable_sort.
    "$<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-unused-private-field;-Wno-deprecated-declarations>"
    # 445 is a false alarm on lambdas with explicit template parameters.
    "$<$<COMPILE_LANGUAGE:CUDA>:-diag-suppress=445>"
    # Halves the size of every program that links the kernels.
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xfatbin=-compress-all>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-fno-fast-math,-ffp-contract=off>")
  if(CMAKE_VERSION VERSION_LESS 3.25.2)
    # Earlier releases do not know that nvcc has C++20.
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>")
  elseif(ONEFOLD_HAS_CUDA)
    set_target_properties(${target} PROPERTIES CUDA_STANDARD 20)
  endif()
  if(ONEFOLD_HAS_CUDA AND CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 13)
    # It takes a variable for unused if only a member template, or a braced argument, uses it.
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-diag-suppress=177,550>")
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    # False alarms on copying short vectors.
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-Wno-array-bounds;-Wno-stringop-overflow>")
  endif()
  if(ONEFOLD_WERROR)
    target_compile_options(${target} PRIVATE
      "$<$<COMPILE_LANGUAGE:CXX>:-Werror>" "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
  endif()
  if(ONEFOLD_SANITIZE)
    target_compile_options(${target} PRIVATE
      "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${ONEFOLD_SANITIZE};-fno-sanitize-recover=all;-g1>")
    target_link_options(${target} PUBLIC -fsanitize=${ONEFOLD_SANITIZE})
  endif()
endfunction()

# Parsing the standard headers takes a third of a small file's time. More headers may follow the target.
function(onefold_precompile target)
  if(CMAKE_CXX_COMPILER_LAUNCHER)
    return() # a compiler cache shares more without
  endif()
  set(headers algorithm array atomic bit charconv cmath cstring functional limits map memory mutex numeric optional span
              stdexcept string string_view vector)
  list(TRANSFORM headers REPLACE ".+" "<\\0>")
  target_precompile_headers(${target} PRIVATE ${headers} ${ARGN})
endfunction()
