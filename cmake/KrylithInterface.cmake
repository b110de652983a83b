# Defines Krylith::krylith, for the installed package and for FetchContent alike: the shared library, and what each of
# the caller's languages needs beside it.
function(krylith_add_interface library fortran_module)
    add_library(Krylith::krylith INTERFACE IMPORTED GLOBAL)
    target_link_libraries(Krylith::krylith INTERFACE ${library})

    set(languages ${ARGN})
    list(FILTER languages INCLUDE REGEX "^(C|CXX|Fortran)$")
    find_package(MPI REQUIRED COMPONENTS ${languages})
    foreach(language IN LISTS languages)
        target_link_libraries(Krylith::krylith INTERFACE MPI::MPI_${language})
    endforeach()

    if("CXX" IN_LIST languages)
        target_compile_features(Krylith::krylith INTERFACE cxx_std_20)
    endif()
    if("Fortran" IN_LIST languages)
        # A compiled module suits one compiler only, so the caller's own compiles it.
        set(modules ${CMAKE_CURRENT_BINARY_DIR}/krylith_modules)
        file(MAKE_DIRECTORY ${modules})
        add_library(krylith_fortran STATIC EXCLUDE_FROM_ALL ${fortran_module})
        set_target_properties(krylith_fortran PROPERTIES Fortran_MODULE_DIRECTORY ${modules}
                                                         POSITION_INDEPENDENT_CODE ON)
        target_include_directories(krylith_fortran INTERFACE ${modules})
        target_link_libraries(krylith_fortran PUBLIC ${library})
        target_link_libraries(Krylith::krylith INTERFACE krylith_fortran)
    endif()
endfunction()
