find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp)
nanobind_add_module(onefold_python NB_SUPPRESS_WARNINGS ${sources})
onefold_set_flags(onefold_python)
target_compile_definitions(onefold_python PRIVATE ONEFOLD_VERSION="${PROJECT_VERSION}")
target_include_directories(onefold_python PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(onefold_python PRIVATE onefold)
# Nothing of the library or of its CUDA runtime can then clash with another module's.
target_link_options(onefold_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(onefold_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/onefold)

# With these links, this build folder on PYTHONPATH is the whole package.
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} onefold/*.py onefold/*.pyi onefold/py.typed)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/onefold/torch)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
endforeach()

install(TARGETS onefold_python LIBRARY DESTINATION onefold COMPONENT python EXCLUDE_FROM_ALL)
