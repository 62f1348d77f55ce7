find_package(CLI11 2.1 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(onefold_cli ${sources})
set_target_properties(onefold_cli PROPERTIES OUTPUT_NAME onefold)
onefold_set_flags(onefold_cli)
# Parsing arguments takes no time, and optimising the parser doubles the build's.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_include_directories(onefold_cli PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(onefold_cli PRIVATE ONEFOLD_VERSION="${PROJECT_VERSION}")
target_link_libraries(onefold_cli PRIVATE onefold CLI11::CLI11 fmt::fmt-header-only nlohmann_json::nlohmann_json)
