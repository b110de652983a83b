# The PETSc plug-in. It uses only Krylith's public interface, so this folder also builds alone, against an installed
# Krylith and any PETSc: see docs/petsc.md.

if(NOT TARGET Krylith::krylith)
    cmake_minimum_required(VERSION 3.22)
    project(KrylithPetsc LANGUAGES C CXX)
    if(NOT CMAKE_BUILD_TYPE)
        set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
    endif()
    set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
    set(MPI_CXX_SKIP_MPICXX ON)
    include(GNUInstallDirs)
    # Installed, this folder is PREFIX/share/krylith/petsc.
    find_package(Krylith REQUIRED HINTS ${CMAKE_CURRENT_SOURCE_DIR}/../../..)
    set(KRYLITH_PETSC ON)
else()
    if(NOT PROJECT_IS_TOP_LEVEL)
        set(KRYLITH_PETSC OFF CACHE STRING "Build the PETSc plug-in")
    endif()
    set(KRYLITH_PETSC AUTO CACHE STRING "Build the PETSc plug-in: ON, OFF, or AUTO (if PETSc is found)")
    install(DIRECTORY ./ DESTINATION ${CMAKE_INSTALL_DATADIR}/krylith/petsc)
endif()
if(NOT KRYLITH_PETSC)
    return()
endif()

set(PETSC_DIR "$ENV{PETSC_DIR}" CACHE PATH "The PETSc to build the plug-in for, if not the one that pkg-config finds")
set(PETSC_ARCH "$ENV{PETSC_ARCH}" CACHE STRING "Its folder within PETSC_DIR, if it is not installed")
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
    set(module PETSc)
    if(PETSC_DIR)
        cmake_path(APPEND PETSC_DIR "${PETSC_ARCH}" lib pkgconfig PETSc.pc OUTPUT_VARIABLE module)
    endif()
    pkg_check_modules(PETSC QUIET IMPORTED_TARGET "${module} >= 3.18")
endif()
if(NOT PETSC_FOUND)
    set(missing "pkg-config finds no PETSc of 3.18 or later (install libpetsc-real-dev, or set PETSC_DIR)")
    if(NOT KRYLITH_PETSC STREQUAL "AUTO")
        message(FATAL_ERROR "The PETSc plug-in cannot be built, because ${missing}")
    endif()
    message(STATUS "Krylith: building without the PETSc plug-in, because ${missing}")
    return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(krylith_petsc SHARED ${sources})
target_link_libraries(krylith_petsc PRIVATE Krylith::krylith PkgConfig::PETSC)
# PetscFinalize closes the library, while threads of OpenMP, CUDA and NCCL still live in those that it brought along.
target_link_options(krylith_petsc PRIVATE LINKER:-z,nodelete,--no-undefined)
set_target_properties(krylith_petsc PROPERTIES
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    INSTALL_RPATH $ORIGIN
    UNITY_BUILD ON  # PETSc's headers take most of the time
    UNITY_BUILD_BATCH_SIZE 0)
install(TARGETS krylith_petsc)
