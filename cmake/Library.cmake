# The shared library. It is linked from the objects of krylith_internal, so nothing is compiled twice, and exports
# only what exports.map lists.

include(GNUInstallDirs)

set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
add_library(krylith_library SHARED $<TARGET_OBJECTS:krylith_internal>)
target_link_libraries(krylith_library PRIVATE krylith_internal)
target_link_options(krylith_library PRIVATE LINKER:--version-script=${exports},--no-undefined,--gc-sections)
target_include_directories(krylith_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                     $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Before version 1, each minor version may change the layout of the C++ types.
set_target_properties(krylith_library PROPERTIES
    OUTPUT_NAME krylith
    EXPORT_NAME library
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    LINKER_LANGUAGE CXX
    LINK_DEPENDS ${exports})

include(${CMAKE_CURRENT_LIST_DIR}/KrylithInterface.cmake)
krylith_add_interface(krylith_library ${PROJECT_SOURCE_DIR}/include/krylith/krylith.f90 ${callers_languages})
