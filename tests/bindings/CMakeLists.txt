# What users link and import: the examples, the Fortran module, the installed files and the Python package.

set(examples ${PROJECT_SOURCE_DIR}/apps/examples)
file(GLOB programs CONFIGURE_DEPENDS ${examples}/*.cpp ${examples}/*.c)
if("Fortran" IN_LIST callers_languages)
    file(GLOB fortran_programs CONFIGURE_DEPENDS ${examples}/*.f90)
    add_executable(krylith_fortran_tests module_test.f90)
    target_link_libraries(krylith_fortran_tests PRIVATE Krylith::krylith)
    add_test(NAME fortran COMMAND ${launch} 3 $<TARGET_FILE:krylith_fortran_tests>)
    set_tests_properties(fortran PROPERTIES LABELS cpu TIMEOUT 120)
endif()

foreach(source IN LISTS programs fortran_programs)
    cmake_path(GET source STEM name)
    add_executable(example_${name} ${source})
    target_link_libraries(example_${name} PRIVATE Krylith::krylith)
    foreach(ranks 1 3)
        add_test(NAME example_${name}_${ranks}_ranks COMMAND ${launch} ${ranks} $<TARGET_FILE:example_${name}>)
        set_tests_properties(example_${name}_${ranks}_ranks PROPERTIES LABELS cpu TIMEOUT 120)
    endforeach()
    # An example wants a GPU for each rank.
    set_tests_properties(example_${name}_3_ranks PROPERTIES ENVIRONMENT CUDA_VISIBLE_DEVICES=-1)
endforeach()

if(KRYLITH_WITH_CUDA)
    add_executable(example_matrix_free_gpu ${examples}/matrix_free_gpu.cu)
    target_link_libraries(example_matrix_free_gpu PRIVATE Krylith::krylith)
    add_test(NAME example_matrix_free_gpu COMMAND ${launch} 1 $<TARGET_FILE:example_matrix_free_gpu>)
    set_tests_properties(example_matrix_free_gpu PROPERTIES LABELS gpu TIMEOUT 120
                         SKIP_REGULAR_EXPRESSION "has no GPU|cudaError(InsufficientDriver|NoDevice)")
endif()

add_executable(krylith_beside_hdf5 beside_hdf5.c)
target_link_libraries(krylith_beside_hdf5 PRIVATE Krylith::krylith HDF5::HDF5)
add_test(NAME beside_hdf5 COMMAND krylith_beside_hdf5)
set_tests_properties(beside_hdf5 PROPERTIES LABELS cpu TIMEOUT 120)

add_test(NAME installed COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_installed.py)
set_tests_properties(installed PROPERTIES LABELS cpu TIMEOUT 600 ENVIRONMENT KRYLITH_BUILD=${PROJECT_BINARY_DIR})

if(TARGET krylith_python)
    set(folder ${PROJECT_SOURCE_DIR}/tests/python)
    set(with_frameworks ${folder}/test_torch.py ${folder}/test_jax.py)
    set(with_gpu ${folder}/test_cupy.py ${folder}/test_stays_on_gpu.py ${with_frameworks})
    list(TRANSFORM with_gpu PREPEND --ignore= OUTPUT_VARIABLE without_those)
    add_test(NAME python COMMAND ${pytest} ${folder} ${without_those})
    add_test(NAME python_gpu COMMAND ${pytest} ${with_gpu})
    # With the Python of cmake/install-frameworks.sh, if that is there by then.
    add_test(NAME python_frameworks
             COMMAND sh -c [[test -x "$0" || exec "$@"; shift; exec "$0" "$@"]]
                     ${PROJECT_BINARY_DIR}/frameworks/bin/python ${pytest} ${with_frameworks})
    set_tests_properties(python python_frameworks PROPERTIES LABELS cpu)
    set_tests_properties(python_gpu PROPERTIES LABELS gpu)
    set_tests_properties(python_gpu python_frameworks PROPERTIES SKIP_RETURN_CODE 5) # pytest found no such package
    set_tests_properties(python python_gpu python_frameworks PROPERTIES TIMEOUT 600 ENVIRONMENT
                         "PYTHONPATH=${PROJECT_BINARY_DIR}/python;KRYLITH=$<TARGET_FILE:krylith>")
endif()
