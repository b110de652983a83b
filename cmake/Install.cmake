# What `cmake --install` and CPack install: the command, the library, its headers, and the files by which CMake and
# pkg-config find them.

include(CMakePackageConfigHelpers)

install(TARGETS krylith)
install(TARGETS krylith_library EXPORT KrylithTargets)
install(TARGETS krylith_blas EXPORT KrylithTargets)
install(TARGETS krylith_blas_local krylith_blas_distributed LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY include/krylith TYPE INCLUDE)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Krylith)
configure_package_config_file(cmake/KrylithConfig.cmake.in KrylithConfig.cmake INSTALL_DESTINATION ${package}
                              PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(KrylithConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT KrylithTargets NAMESPACE Krylith:: DESTINATION ${package})
install(FILES ${PROJECT_BINARY_DIR}/KrylithConfig.cmake ${PROJECT_BINARY_DIR}/KrylithConfigVersion.cmake
              cmake/KrylithInterface.cmake DESTINATION ${package})

# MPI's own pkg-config file has a different name at every site, so ours names the MPI of this build.
list(TRANSFORM MPI_CXX_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE mpi_includes)
string(JOIN " " mpi_cflags ${mpi_includes} -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX)
string(JOIN " " mpi_libs ${MPI_C_LIBRARIES})
file(RELATIVE_PATH headers_from_library ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/krylith.pc.in krylith.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/krylith.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
    install(DIRECTORY docs/ TYPE DOC)
    install(DIRECTORY apps/examples TYPE DOC PATTERN __pycache__ EXCLUDE)

    set(CPACK_GENERATOR DEB)
    set(CPACK_PACKAGE_NAME krylith)
    set(CPACK_PACKAGE_CONTACT "The Krylith project")
    set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
    set(CPACK_STRIP_FILES ON)
    set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
    set(CPACK_DEBIAN_PACKAGE_SECTION math)
    set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
        "The krylith command, the library for C, C++ and Fortran, and those for PETSc, BLAS and ScaLAPACK programs.")
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
    set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
    # Beside the libraries: mpirun, and the mpi.h that our headers include.
    set(CPACK_DEBIAN_PACKAGE_DEPENDS "openmpi-bin, libopenmpi-dev")
    set(CPACK_DEBIAN_PACKAGE_SUGGESTS libpetsc-real-dev)
    set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/Packaging.cmake)
    include(CPack)
endif()
