# libFuzzer targets for the parsers. This is a project of its own, since it needs Clang: see docs/formats.md.
cmake_minimum_required(VERSION 3.22)
project(KrylithFuzz LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(ZLIB REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

set(src ${CMAKE_CURRENT_SOURCE_DIR}/../../src)
file(GLOB_RECURSE readers CONFIGURE_DEPENDS ${src}/io/*.cpp)
list(FILTER readers EXCLUDE REGEX "(block_cyclic|destination|output|writer)\\.cpp$")
add_library(readers STATIC harness.cpp ${readers} ${src}/comm/communicator.cpp ${src}/core/host_array.cpp
                           ${src}/partition/row_partition.cpp)
target_include_directories(readers PUBLIC ${src} ${src}/../include)
target_compile_definitions(readers PUBLIC KRYLITH_WITH_MATIO=0 KRYLITH_WITH_LZF=0 _GLIBCXX_ASSERTIONS)
target_compile_options(readers PUBLIC -O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined
                                      -fno-sanitize-recover=all)
target_link_options(readers PUBLIC -fsanitize=fuzzer,address,undefined)
target_link_libraries(readers PUBLIC MPI::MPI_CXX HDF5::HDF5 ZLIB::ZLIB fmt::fmt nlohmann_json::nlohmann_json)

foreach(parser matrix_market petsc indices)
    add_executable(fuzz_${parser} ${parser}.cpp)
    target_link_libraries(fuzz_${parser} PRIVATE readers)
endforeach()
