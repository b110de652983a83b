# Looks for SuperLU, which factors sparse matrices on the host. The target krylith_superlu exists either way, and
# KRYLITH_WITH_SUPERLU says whether it was found.

set(KRYLITH_SUPERLU AUTO CACHE STRING "Build Schwarz and sparse LU: ON, OFF, or AUTO (if SuperLU is found)")

set(KRYLITH_WITH_SUPERLU OFF)
if(KRYLITH_SUPERLU)
    find_path(SUPERLU_INCLUDE_DIR slu_ddefs.h HINTS ${SUPERLU_ROOT} ENV SUPERLU_ROOT
              PATH_SUFFIXES include include/superlu superlu)
    find_library(SUPERLU_LIBRARY superlu HINTS ${SUPERLU_ROOT} ENV SUPERLU_ROOT PATH_SUFFIXES lib lib64)
    set(superlu_missing "SuperLU was not found (install libsuperlu-dev, or set SUPERLU_ROOT)")
    if(SUPERLU_INCLUDE_DIR AND SUPERLU_LIBRARY)
        set(KRYLITH_WITH_SUPERLU ON)
    elseif(KRYLITH_SUPERLU STREQUAL "AUTO")
        message(STATUS "Krylith: building without Schwarz and sparse LU, because ${superlu_missing}")
    else()
        message(FATAL_ERROR "KRYLITH_SUPERLU is ON, but ${superlu_missing}")
    endif()
endif()

add_library(krylith_superlu INTERFACE)
if(KRYLITH_WITH_SUPERLU)
    target_link_libraries(krylith_superlu INTERFACE ${SUPERLU_LIBRARY} BLAS::BLAS)
endif()
