# libFuzzer targets for the parsers. This is a project of its own, since it needs Clang: see docs/formats.md.
cmake_minimum_required(VERSION 3.22)
project(KrylithFuzz LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(ZLIB REQUIRED)
find_package(LibArchive REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

set(src ${CMAKE_CURRENT_SOURCE_DIR}/../../src)
# The readers are io/input.cpp and the source beside each header that it includes, directly or not.
set(readers "")
set(seen "")
set(pending io/input)
while(pending)
    list(POP_FRONT pending name)
    list(APPEND seen ${name})
    file(GLOB files ${src}/${name}.[ch]pp)
    list(APPEND readers ${files})
    foreach(file IN LISTS files)
        file(STRINGS ${file} includes REGEX "^#include \"")
        list(TRANSFORM includes REPLACE "^#include \"(.*)\\.hpp\".*" "\\1")
        list(APPEND pending ${includes})
    endforeach()
    list(REMOVE_ITEM pending ${seen})
endwhile()
set_property(DIRECTORY PROPERTY CMAKE_CONFIGURE_DEPENDS ${readers})

add_library(readers STATIC harness.cpp ${readers})
target_include_directories(readers PUBLIC ${src} ${src}/../include)
target_compile_definitions(readers PUBLIC KRYLITH_WITH_MATIO=0 KRYLITH_WITH_LZF=0 KRYLITH_WITH_LIBARCHIVE=1
                                          _GLIBCXX_ASSERTIONS)
target_compile_options(readers PUBLIC -O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined
                                      -fno-sanitize-recover=all)
target_link_options(readers PUBLIC -fsanitize=fuzzer,address,undefined)
target_link_libraries(readers PUBLIC MPI::MPI_CXX HDF5::HDF5 ZLIB::ZLIB LibArchive::LibArchive fmt::fmt
                                     nlohmann_json::nlohmann_json)

foreach(parser matrix_market petsc indices numpy archive table harwell_boeing hypre amgx matlab4 octave)
    add_executable(fuzz_${parser} ${parser}.cpp)
    target_link_libraries(fuzz_${parser} PRIVATE readers)
endforeach()
