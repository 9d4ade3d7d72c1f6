find_package(nlohmann_json 3.10 REQUIRED)
find_package(fmt 8 REQUIRED)

find_package(Threads REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)

# What the probe may use: it must never see the simulation that it checks.
headroom_library(headroom_plan base platform catalog model plan sharding)
headroom_embed_resources(headroom_plan)
target_link_libraries(headroom_plan PUBLIC nlohmann_json::nlohmann_json fmt::fmt Threads::Threads ${CMAKE_DL_LIBS}
    PRIVATE ICU::uc)

headroom_library(headroom_probe_base probe)
target_link_libraries(headroom_probe_base PUBLIC headroom_plan)

find_package(PkgConfig REQUIRED)
# libyaml tells where each value ends, which editing a file in place needs and yaml-cpp does not give.
pkg_check_modules(LibYaml REQUIRED IMPORTED_TARGET GLOBAL yaml-0.1)
pkg_check_modules(TomlPlusPlus REQUIRED IMPORTED_TARGET GLOBAL tomlplusplus>=3)
headroom_library(headroom_core memory sim strategies predict report check advice explore own_run
    importing exporting documents)
target_link_libraries(headroom_core PUBLIC headroom_probe_base PRIVATE PkgConfig::LibYaml PkgConfig::TomlPlusPlus)
