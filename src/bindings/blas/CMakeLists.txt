# libkrylith_blas, and the two engines that it opens when a call is large: see engine.hpp.

add_library(krylith_blas SHARED blas.cpp dispatch.cpp library_behind.cpp scalapack.cpp)
add_library(Krylith::blas ALIAS krylith_blas)
target_include_directories(krylith_blas PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
# A preloaded C++ library would take the place of the one that the program brings along.
target_compile_options(krylith_blas PRIVATE -fno-exceptions -fno-rtti)
target_link_libraries(krylith_blas PRIVATE ${CMAKE_DL_LIBS})
target_link_options(krylith_blas PRIVATE LINKER:--as-needed
                    # A program may reach ?gemm only through another library, and the linker would then drop ours.
                    INTERFACE LINKER:--no-as-needed)
set_target_properties(krylith_blas PROPERTIES EXPORT_NAME blas CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
list(GET BLAS_LIBRARIES 0 own_blas)
set_source_files_properties(library_behind.cpp PROPERTIES COMPILE_DEFINITIONS KRYLITH_OWN_BLAS="${own_blas}")

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/engine.map)
foreach(kind local distributed)
    add_library(krylith_blas_${kind} MODULE ${kind}_engine.cpp)
    target_link_libraries(krylith_blas_${kind} PRIVATE krylith_internal)
    # Each needs few of Krylith's libraries, and the local one must not load MPI.
    target_link_options(krylith_blas_${kind} PRIVATE
                        LINKER:--as-needed,--version-script=${exports},--no-undefined,--gc-sections)
    set_target_properties(krylith_blas_${kind} PROPERTIES LINK_DEPENDS ${exports})
    add_dependencies(krylith_blas krylith_blas_${kind})
endforeach()
