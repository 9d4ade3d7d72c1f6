find_package(CLI11 2 REQUIRED)

add_executable(headroom)
headroom_sources(headroom .)
headroom_include_root(headroom app)
target_link_libraries(headroom PRIVATE headroom_core headroom_ui CLI11::CLI11)
add_dependencies(headroom headroom-probe headroom_null_gpu)
set_source_files_properties(command_line.cpp PROPERTIES
    COMPILE_DEFINITIONS HEADROOM_VERSION="${PROJECT_VERSION}"
    SKIP_UNITY_BUILD_INCLUSION ON)
