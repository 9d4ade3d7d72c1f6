cmake_minimum_required(VERSION 3.22)
project(Headroom VERSION 0.2.0 LANGUAGES CXX
    DESCRIPTION "Tells whether a training run will fit in GPU and host memory")

option(HEADROOM_BUILD_APP "Build the headroom application, which needs Qt" ON)
option(HEADROOM_BUILD_TESTS "Build the test suites and benchmarks, which need Qt Test" ON)
option(HEADROOM_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Given the compiler's C++20 macros, Qt 6.4's moc stops at libstdc++'s <concepts>.
set(CMAKE_AUTOMOC_COMPILER_PREDEFINES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/packaging/cmake")
include(HeadroomTargets)
include(EmbedResources)
include(StrategyDescriptors)

add_subdirectory(core)
add_subdirectory(runtime)
if(HEADROOM_BUILD_APP)
    # Found here, because imported targets are visible only below the folder that finds them.
    find_package(Qt6 6.2 REQUIRED COMPONENTS Widgets Network PrintSupport Svg)
    find_package(QCustomPlotQt6 REQUIRED)
    add_subdirectory(ui)
    add_subdirectory(app)
endif()

include(Packaging)

if(HEADROOM_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
