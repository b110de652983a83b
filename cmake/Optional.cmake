# The libraries that a build can do without.

# Declares the option KRYLITH_<name>, and sets KRYLITH_WITH_<name> to 1 or 0. If it is 1, <name>_INCLUDE_DIR and
# <name>_LIBRARY say where the library is.
function(krylith_find_optional name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "CALLED;NEEDED_FOR;PACKAGE;HEADER" "FOLDERS;LIBRARIES")
    set(KRYLITH_${name} AUTO CACHE STRING "Build with ${arg_NEEDED_FOR}: ON, OFF, or AUTO (if ${arg_CALLED} is found)")
    set(KRYLITH_WITH_${name} 0 PARENT_SCOPE)
    if(NOT KRYLITH_${name})
        return()
    endif()
    set(hints HINTS ${${name}_ROOT} ENV ${name}_ROOT)
    find_path(${name}_INCLUDE_DIR ${arg_HEADER} ${hints} PATH_SUFFIXES include ${arg_FOLDERS})
    find_library(${name}_LIBRARY NAMES ${arg_LIBRARIES} ${hints} PATH_SUFFIXES lib lib64)
    set(missing "${arg_CALLED} was not found (install ${arg_PACKAGE}, or set ${name}_ROOT)")
    if(${name}_INCLUDE_DIR AND ${name}_LIBRARY)
        set(KRYLITH_WITH_${name} 1 PARENT_SCOPE)
    elseif(KRYLITH_${name} STREQUAL "AUTO")
        message(STATUS "Krylith: building without ${arg_NEEDED_FOR}, because ${missing}")
    else()
        message(FATAL_ERROR "KRYLITH_${name} is ON, but ${missing}")
    endif()
endfunction()

# Zoltan's own CMake package needs all of Trilinos; its shared library names what it depends on.
krylith_find_optional(ZOLTAN CALLED "Zoltan's shared library" NEEDED_FOR "hypergraph partitioning"
    PACKAGE libtrilinos-zoltan-dev HEADER zoltan.h FOLDERS include/trilinos trilinos
    LIBRARIES libtrilinos_zoltan${CMAKE_SHARED_LIBRARY_SUFFIX} libzoltan${CMAKE_SHARED_LIBRARY_SUFFIX})
# Debian's plain MUMPS has no nested dissection, so its variant with Scotch comes first.
krylith_find_optional(MUMPS CALLED MUMPS NEEDED_FOR "sparse factorisations on CPUs"
    PACKAGE libmumps-ptscotch-dev HEADER dmumps_c.h FOLDERS include/mumps mumps LIBRARIES dmumps_ptscotch dmumps)
krylith_find_optional(MATIO CALLED libmatio NEEDED_FOR "MATLAB -v7 files"
    PACKAGE libmatio-dev HEADER matio.h FOLDERS include/libmatio libmatio LIBRARIES matio)
krylith_find_optional(LZF CALLED liblzf NEEDED_FOR "lzf-compressed datasets"
    PACKAGE liblzf-dev HEADER lzf.h FOLDERS include/liblzf liblzf LIBRARIES lzf)
krylith_find_optional(LIBARCHIVE CALLED libarchive NEEDED_FOR ".npz files and archives"
    PACKAGE libarchive-dev HEADER archive.h LIBRARIES archive)

# These two targets and two lists exist whatever was found.
add_library(krylith_zoltan INTERFACE)
target_compile_definitions(krylith_zoltan INTERFACE KRYLITH_WITH_ZOLTAN=${KRYLITH_WITH_ZOLTAN})
if(KRYLITH_WITH_ZOLTAN)
    target_include_directories(krylith_zoltan SYSTEM INTERFACE ${ZOLTAN_INCLUDE_DIR})
    target_link_libraries(krylith_zoltan INTERFACE ${ZOLTAN_LIBRARY})
endif()

add_library(krylith_mumps INTERFACE)
if(KRYLITH_WITH_MUMPS)
    # It has a library for each scalar, which a static build follows with those in MUMPS_EXTRA_LIBRARIES.
    cmake_path(GET MUMPS_LIBRARY PARENT_PATH folder)
    cmake_path(GET MUMPS_LIBRARY FILENAME name)
    foreach(scalar s d c z)
        string(REPLACE dmumps ${scalar}mumps for_scalar ${name})
        target_link_libraries(krylith_mumps INTERFACE ${folder}/${for_scalar})
    endforeach()
    target_link_libraries(krylith_mumps INTERFACE ${MUMPS_EXTRA_LIBRARIES})
    target_include_directories(krylith_mumps SYSTEM INTERFACE ${MUMPS_INCLUDE_DIR})
endif()

# cuDSS is opened at run time, so no build needs it. What is built looks where it is now, too.
if(KRYLITH_WITH_CUDA)
    file(GLOB wheels ${PROJECT_BINARY_DIR}/cudss/nvidia/cu*)
    set(hints HINTS ${CUDSS_ROOT} ENV CUDSS_ROOT ${wheels})
    find_path(CUDSS_INCLUDE_DIR cudss.h ${hints} PATH_SUFFIXES include)
    find_library(CUDSS_LIBRARY libcudss.so.1 ${hints} PATH_SUFFIXES lib lib64)
    if(CUDSS_LIBRARY)
        cmake_path(GET CUDSS_LIBRARY PARENT_PATH folder)
        list(APPEND CMAKE_BUILD_RPATH ${folder})
        if(NOT wheels)
            list(APPEND CMAKE_INSTALL_RPATH ${folder})
        endif()
    endif()
endif()

set(reader_includes "")
set(reader_libraries "")
foreach(reader MATIO LZF LIBARCHIVE)
    if(KRYLITH_WITH_${reader})
        list(APPEND reader_includes ${${reader}_INCLUDE_DIR})
        list(APPEND reader_libraries ${${reader}_LIBRARY})
    endif()
endforeach()
# For a single source, CMake does not leave out the compiler's own folders, whose order matters.
list(REMOVE_ITEM reader_includes ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
