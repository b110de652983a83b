# The optional libraries behind some input files: matio for MATLAB's files before -v7.3, and liblzf for datasets that
# h5py compressed with lzf. Those that are found are listed in reader_includes and reader_libraries.

set(reader_includes "")

# Declares the option KRYLITH_<name>, and sets KRYLITH_WITH_<name> to 1 or 0.
function(krylith_find_reader name library files)
    set(KRYLITH_${name} AUTO CACHE STRING "Read ${files}: ON, OFF, or AUTO (if lib${library} is found)")
    set(KRYLITH_WITH_${name} 0 PARENT_SCOPE)
    if(NOT KRYLITH_${name})
        return()
    endif()
    find_path(${name}_INCLUDE_DIR ${library}.h HINTS ${${name}_ROOT} ENV ${name}_ROOT
              PATH_SUFFIXES include include/lib${library} lib${library})
    find_library(${name}_LIBRARY ${library} HINTS ${${name}_ROOT} ENV ${name}_ROOT PATH_SUFFIXES lib lib64)
    set(missing "lib${library} was not found (install lib${library}-dev, or set ${name}_ROOT)")
    if(${name}_INCLUDE_DIR AND ${name}_LIBRARY)
        set(KRYLITH_WITH_${name} 1 PARENT_SCOPE)
        set(reader_includes ${reader_includes} ${${name}_INCLUDE_DIR} PARENT_SCOPE)
        set(reader_libraries ${reader_libraries} ${${name}_LIBRARY} PARENT_SCOPE)
    elseif(KRYLITH_${name} STREQUAL "AUTO")
        message(STATUS "Krylith: building without ${files}, because ${missing}")
    else()
        message(FATAL_ERROR "KRYLITH_${name} is ON, but ${missing}")
    endif()
endfunction()

krylith_find_reader(MATIO matio "MATLAB -v7 files")
krylith_find_reader(LZF lzf "lzf-compressed datasets")
# For a single source, CMake does not leave out the compiler's own folders, whose order matters.
list(REMOVE_ITEM reader_includes ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
