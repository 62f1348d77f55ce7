find_package(GTest REQUIRED)
include(GoogleTest)

# Static, so that the test programs can be copied to a GPU machine.
find_library(MPFR_LIBRARY libmpfr.a REQUIRED)
find_library(GMP_LIBRARY libgmp.a REQUIRED)
find_library(GMPXX_LIBRARY libgmpxx.a REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
onefold_set_flags(test_support)
target_compile_options(test_support PRIVATE -O1)
target_include_directories(test_support PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_support PUBLIC onefold GTest::gtest GTest::gtest_main ${MPFR_LIBRARY} ${GMPXX_LIBRARY} ${GMP_LIBRARY})

# Compiled as a user might compile it, not with our flags.
add_library(user_code STATIC accumulator/user_code.cu)
if(NOT ONEFOLD_HAS_CUDA)
  set_source_files_properties(accumulator/user_code.cu PROPERTIES LANGUAGE CXX)
endif()
set_target_properties(user_code PROPERTIES CXX_STANDARD 17 CUDA_STANDARD 17 POSITION_INDEPENDENT_CODE ON)
target_compile_options(user_code PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-ffast-math;-Wall;-Wextra>"
                       "$<$<COMPILE_LANGUAGE:CUDA>:--use_fast_math;-Xcompiler=-ffast-math>")
if(ONEFOLD_SANITIZE)
  target_compile_options(user_code PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${ONEFOLD_SANITIZE};-fno-sanitize-recover=all>")
endif()
target_include_directories(user_code PRIVATE .)
target_link_libraries(user_code PRIVATE onefold::accumulator)

# Tests run from the project's root, where they find samples/ and tests/data/.
function(onefold_add_tests name label)
  add_executable(${name} ${ARGN})
  onefold_set_flags(${name})
  # The time goes to the library and to GMP, and GoogleTest is slow to optimise.
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1>)
  target_link_libraries(${name} PRIVATE user_code test_support)
  gtest_discover_tests(${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
                       PROPERTIES LABELS ${label})
endfunction()

# Writes `source`, which has a test for each of the manual's code blocks in `language`.
function(onefold_extract_examples source language side)
  file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
  list(FILTER pages EXCLUDE REGEX "/mpi.md$") # manual_test.cpp finds its lines in an example program
  set(script ${CMAKE_CURRENT_SOURCE_DIR}/manual/extract.awk)
  add_custom_command(OUTPUT ${source} DEPENDS ${script} ${pages}
                     COMMAND awk -v language=${language} -v side=${side} -v out=${source} -f ${script} ${pages})
endfunction()

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS *_test.cpp)
list(FILTER unit_sources EXCLUDE REGEX "/tests/large/")
onefold_extract_examples(manual.cpp cpp Cpu)
set_source_files_properties(manual.cpp PROPERTIES COMPILE_OPTIONS -Wno-unused)
onefold_add_tests(unit_tests unit ${unit_sources} manual.cpp)
target_link_libraries(unit_tests PRIVATE onefold_readers)
add_dependencies(unit_tests onefold_cli onefold_examples)

if(TARGET mpi_all_reduce)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI REQUIRED COMPONENTS CXX)
  add_executable(on_ranks accumulator/on_ranks.cpp)
  onefold_set_flags(on_ranks)
  target_compile_options(on_ranks PRIVATE -O1)
  target_link_libraries(on_ranks PRIVATE user_code test_support MPI::MPI_CXX)
  add_dependencies(unit_tests on_ranks)
endif()

# These need gigabytes.
file(GLOB large_sources CONFIGURE_DEPENDS large/*_test.cpp)
if(ONEFOLD_HAS_CUDA)
  file(GLOB large_device_sources CONFIGURE_DEPENDS large/*_test.cu)
endif()
onefold_add_tests(large_tests large ${large_sources} ${large_device_sources})
add_dependencies(large_tests onefold_cli onefold_examples)

if(ONEFOLD_HAS_CUDA)
  file(GLOB_RECURSE device_sources CONFIGURE_DEPENDS *_test.cu)
  list(FILTER device_sources EXCLUDE REGEX "/tests/large/")
  onefold_extract_examples(manual.cu cuda Gpu)
  set_source_files_properties(manual.cu PROPERTIES COMPILE_OPTIONS -diag-suppress=177,550) # unused variables
  set_property(SOURCE manual.cu reduce/thrust_test.cu APPEND PROPERTY COMPILE_OPTIONS --extended-lambda)
  onefold_add_tests(device_tests unit ${device_sources} manual.cu)
endif()

if(NOT ONEFOLD_SANITIZE)
  foreach(simd IN LISTS ONEFOLD_SIMD_TARGETS)
    add_test(NAME Build.OnlyEntryPointsAreShared/${simd}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/simd_symbols.sh ${CMAKE_NM} $<TARGET_OBJECTS:onefold_${simd}>
             COMMAND_EXPAND_LISTS)
  endforeach()
  add_test(NAME Build.Consumer/find_package
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/consumer/try.sh find_package ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
  add_test(NAME Build.OldStandard
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/old_standard.sh ${CMAKE_CXX_COMPILER} ${PROJECT_SOURCE_DIR}/include)
  add_test(NAME Build.ChoiceOfCuda COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/cuda_choice.sh ${CMAKE_COMMAND} ${PROJECT_SOURCE_DIR})
endif()
