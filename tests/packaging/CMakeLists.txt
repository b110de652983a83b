# A user's project. It builds the program SOURCE, in LANGUAGE alone, against an installed Krylith or the git URL FETCH.
cmake_minimum_required(VERSION 3.22)
project(User LANGUAGES ${LANGUAGE})

if(FETCH)
    include(FetchContent)
    # The folders lie as in any other checkout, so that ccache knows the sources again.
    FetchContent_Declare(Krylith GIT_REPOSITORY ${FETCH} GIT_TAG main SOURCE_DIR ${CMAKE_BINARY_DIR}/krylith
                                 BINARY_DIR ${CMAKE_BINARY_DIR}/krylith/build PATCH_COMMAND mkdir -p build)
    FetchContent_MakeAvailable(Krylith)
else()
    find_package(Krylith 0.1 REQUIRED)
endif()

add_executable(program ${SOURCE})
target_link_libraries(program PRIVATE Krylith::krylith)
