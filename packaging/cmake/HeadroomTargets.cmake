if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
    find_program(HEADROOM_CCACHE ccache)
    if(HEADROOM_CCACHE)
        set(CMAKE_CXX_COMPILER_LAUNCHER "${HEADROOM_CCACHE}")
    endif()
endif()

# Gives a target the project's warnings and the sources under the folders that follow its name.
# A unity build joins the sources of one folder, so file-local names must be unique within a folder.
function(headroom_sources target)
    foreach(folder IN LISTS ARGN)
        get_filename_component(folder "${folder}" ABSOLUTE)
        file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*.cpp" "${folder}/*.h")
        target_sources(${target} PRIVATE ${sources})
        foreach(source IN LISTS sources)
            get_filename_component(group "${source}" DIRECTORY)
            file(RELATIVE_PATH group "${PROJECT_SOURCE_DIR}" "${group}")
            string(MAKE_C_IDENTIFIER "${group}" group)
            set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${group}")
        endforeach()
    endforeach()
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
    set(warnings -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${HEADROOM_WARNINGS_AS_ERRORS}>:-Werror>)
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
        list(APPEND warnings -Wno-restrict) # GCC 12 raises it falsely inside std::string when optimising
    endif()
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${warnings}>")
endfunction()

function(headroom_library target)
    add_library(${target} STATIC)
    headroom_sources(${target} ${ARGN})
endfunction()

# Lets a target, and those that link it, include one folder of the project by its full path and no other folder.
# Its include root is a directory in the build tree that holds only a link to that folder.
function(headroom_include_root target folder)
    string(MAKE_C_IDENTIFIER "${folder}" name)
    set(root "${PROJECT_BINARY_DIR}/include/${name}")
    get_filename_component(parent "${root}/${folder}" DIRECTORY)
    file(MAKE_DIRECTORY "${parent}")
    file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${root}/${folder}" SYMBOLIC)
    target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${root}>")
endfunction()
