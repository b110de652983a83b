# Comparisons with ScaLAPACK, if it is installed. Nothing else links it.
find_library(SCALAPACK_LIBRARY NAMES scalapack-openmpi scalapack)
if(NOT SCALAPACK_LIBRARY)
    message(STATUS "Krylith: ScaLAPACK was not found, so the comparisons with it are not built")
    return()
endif()

add_executable(krylith_scalapack_tests agreement_test.cpp ../support/main.cpp)
add_executable(krylith_scalapack_race race.cpp)
target_link_libraries(krylith_scalapack_tests PRIVATE GTest::gtest GTest::gmock)
foreach(program krylith_scalapack_tests krylith_scalapack_race)
    target_include_directories(${program} PRIVATE ..)
    target_link_libraries(${program} PRIVATE krylith_internal ${SCALAPACK_LIBRARY})
endforeach()

foreach(ranks 1 4 6)
    add_test(NAME scalapack_${ranks}_ranks COMMAND ${launch} ${ranks} $<TARGET_FILE:krylith_scalapack_tests>)
    set_tests_properties(scalapack_${ranks}_ranks PROPERTIES LABELS cpu TIMEOUT 600)
endforeach()
