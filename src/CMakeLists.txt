# Every source below this folder belongs to the library. Those that need the CUDA toolkit are the
# .cu files and whatever lies in a folder named cuda or nccl.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp *.cu)
list(FILTER sources EXCLUDE REGEX "^bindings/(blas|petsc)/") # libraries of their own
if(NOT KRYLITH_WITH_CUDA)
    list(FILTER sources EXCLUDE REGEX "\\.cu$|/(cuda|nccl)/")
endif()

add_library(krylith_internal STATIC ${sources})
target_include_directories(krylith_internal PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(krylith_internal PUBLIC KRYLITH_WITH_CUDA=$<BOOL:${KRYLITH_WITH_CUDA}>)
target_link_libraries(krylith_internal PUBLIC MPI::MPI_CXX OpenMP::OpenMP_CXX fmt::fmt krylith_lapack HDF5::HDF5
                                              ZLIB::ZLIB nlohmann_json::nlohmann_json)
target_link_libraries(krylith_internal PRIVATE krylith_zoltan krylith_mumps)
set_source_files_properties(precond/direct/mumps_factors.cpp PROPERTIES
                            COMPILE_DEFINITIONS KRYLITH_WITH_MUMPS=${KRYLITH_WITH_MUMPS})
target_link_libraries(krylith_internal PRIVATE ${reader_libraries})
set_source_files_properties(io/matlab.cpp io/hdf5/filters.cpp PROPERTIES
    INCLUDE_DIRECTORIES "${reader_includes}"
    COMPILE_DEFINITIONS "KRYLITH_WITH_MATIO=${KRYLITH_WITH_MATIO};KRYLITH_WITH_LZF=${KRYLITH_WITH_LZF}")
set_source_files_properties(io/byte_stream.cpp PROPERTIES
    INCLUDE_DIRECTORIES "${reader_includes}" COMPILE_DEFINITIONS KRYLITH_WITH_LIBARCHIVE=${KRYLITH_WITH_LIBARCHIVE})
if(KRYLITH_WITH_CUDA)
    target_link_libraries(krylith_internal PUBLIC krylith_cuda ${CMAKE_DL_LIBS})
    # cuDSS finds our communication layer by this name, in the library or in the program itself.
    target_link_options(krylith_internal INTERFACE LINKER:--export-dynamic-symbol=cudssDistributedInterface)
endif()
