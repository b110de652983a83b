find_package(GTest REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(krylith_tests ${sources})
target_include_directories(krylith_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(krylith_tests PRIVATE krylith_internal GTest::gtest GTest::gmock)

set(launch ${CMAKE_CURRENT_SOURCE_DIR}/support/launch.sh)
foreach(ranks 1 2 3 4 6)
    add_test(NAME cpu_${ranks}_ranks COMMAND ${launch} ${ranks} $<TARGET_FILE:krylith_tests> --device=cpu)
    set_tests_properties(cpu_${ranks}_ranks PROPERTIES LABELS cpu TIMEOUT 600)
endforeach()
foreach(ranks 1 2 4)
    add_test(NAME gpu_${ranks}_ranks COMMAND ${launch} ${ranks} $<TARGET_FILE:krylith_tests> --device=gpu)
    set_tests_properties(gpu_${ranks}_ranks PROPERTIES LABELS gpu TIMEOUT 1200 SKIP_RETURN_CODE 77)
endforeach()

# The system's Python comes first, since it is the one that sees the packages that `make test` installs.
find_program(KRYLITH_PYTHON python3 HINTS /usr/bin DOC "Python with pytest, h5py and SciPy, for the tests")
set(pytest ${KRYLITH_PYTHON} -B -m pytest -q -p no:cacheprovider)
add_test(NAME layers COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_layers.py)
add_test(NAME command COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/command)
set_tests_properties(layers command PROPERTIES LABELS cpu TIMEOUT 600 ENVIRONMENT KRYLITH=$<TARGET_FILE:krylith>)
