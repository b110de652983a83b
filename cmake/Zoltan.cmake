# Looks for Zoltan, which computes hypergraph partitions. The target krylith_zoltan exists either way and defines
# KRYLITH_WITH_ZOLTAN as 1 or 0.

set(KRYLITH_ZOLTAN AUTO CACHE STRING "Build hypergraph partitioning: ON, OFF, or AUTO (if Zoltan is found)")

set(KRYLITH_WITH_ZOLTAN OFF)
if(KRYLITH_ZOLTAN)
    # Zoltan's own CMake package needs all of Trilinos; its shared library names what it depends on.
    find_path(ZOLTAN_INCLUDE_DIR zoltan.h HINTS ${ZOLTAN_ROOT} ENV ZOLTAN_ROOT
              PATH_SUFFIXES include include/trilinos trilinos)
    find_library(ZOLTAN_LIBRARY
                 NAMES libtrilinos_zoltan${CMAKE_SHARED_LIBRARY_SUFFIX} libzoltan${CMAKE_SHARED_LIBRARY_SUFFIX}
                 HINTS ${ZOLTAN_ROOT} ENV ZOLTAN_ROOT PATH_SUFFIXES lib lib64)
    set(zoltan_missing "Zoltan's shared library was not found (install libtrilinos-zoltan-dev, or set ZOLTAN_ROOT)")
    if(ZOLTAN_INCLUDE_DIR AND ZOLTAN_LIBRARY)
        set(KRYLITH_WITH_ZOLTAN ON)
    elseif(KRYLITH_ZOLTAN STREQUAL "AUTO")
        message(STATUS "Krylith: building without hypergraph partitioning, because ${zoltan_missing}")
    else()
        message(FATAL_ERROR "KRYLITH_ZOLTAN is ON, but ${zoltan_missing}")
    endif()
endif()

add_library(krylith_zoltan INTERFACE)
target_compile_definitions(krylith_zoltan INTERFACE KRYLITH_WITH_ZOLTAN=$<BOOL:${KRYLITH_WITH_ZOLTAN}>)
if(KRYLITH_WITH_ZOLTAN)
    target_include_directories(krylith_zoltan SYSTEM INTERFACE ${ZOLTAN_INCLUDE_DIR})
    target_link_libraries(krylith_zoltan INTERFACE ${ZOLTAN_LIBRARY})
endif()
