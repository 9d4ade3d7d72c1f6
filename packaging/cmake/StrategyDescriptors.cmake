# Writes the header that declares a room's strategy descriptors, so that adding a strategy edits no shared header.
# A descriptor is a function whose one parameter is a StrategyTag, and whose first line is not indented:
#     StrategyKind kindOf(StrategyTag<DdpOptions> /*tag*/) {
# A strategy without one has no declaration, so the room's table does not compile.
function(headroom_declare_descriptors folder namespace header)
    file(GLOB_RECURSE sources "${folder}/*.cpp")
    set(declarations "")
    foreach(source IN LISTS sources)
        file(STRINGS "${source}" definitions REGEX "^[A-Za-z].*\\(StrategyTag<[A-Za-z0-9]+>[^,]*\\) {$")
        foreach(definition IN LISTS definitions)
            string(REGEX REPLACE " {$" ";\n" declaration "${definition}")
            string(APPEND declarations "${declaration}")
        endforeach()
    endforeach()
    file(CONFIGURE OUTPUT "${header}" CONTENT
        "// Written by StrategyDescriptors.cmake.\n#pragma once\nnamespace ${namespace} {\n${declarations}}\n")
endfunction()

if(CMAKE_SCRIPT_MODE_FILE)
    headroom_declare_descriptors("${FOLDER}" "${NAMESPACE}" "${HEADER}")
    return()
endif()

# Gives headroom_<room> "generated/<room>_descriptors.h", for the descriptors in a folder. The header is written while
# configuring, for tools that do not build, and again whenever one of the folder's sources changes.
function(headroom_strategy_descriptors room folder namespace)
    get_filename_component(folder "${folder}" ABSOLUTE)
    set(root "${PROJECT_BINARY_DIR}/include/${room}_descriptors")
    set(header "${root}/generated/${room}_descriptors.h")
    headroom_declare_descriptors("${folder}" ${namespace} "${header}")
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*.cpp")
    add_custom_command(OUTPUT "${root}/stamp" BYPRODUCTS "${header}"
        COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${folder}" -DNAMESPACE=${namespace} "-DHEADER=${header}"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
        COMMAND "${CMAKE_COMMAND}" -E touch "${root}/stamp"
        DEPENDS ${sources} "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
        COMMENT "Declaring the strategies' descriptors in ${room}" VERBATIM)
    target_sources(headroom_${room} PRIVATE "${root}/stamp")
    target_include_directories(headroom_${room} PRIVATE "${root}")
endfunction()
