add_library(krylith_failing_blas MODULE failing_blas.cpp)
set_target_properties(krylith_failing_blas PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(krylith_failing_blas PRIVATE krylith_lapack ${CMAKE_DL_LIBS})
target_link_options(krylith_failing_blas PRIVATE LINKER:--no-as-needed)

set(environment KRYLITH_BLAS=$<TARGET_FILE:krylith_blas> FAILING_BLAS=$<TARGET_FILE:krylith_failing_blas>)
if(SCALAPACK_LIBRARY)
    list(APPEND environment SCALAPACK=${SCALAPACK_LIBRARY})
endif()
foreach(device cpu gpu)
    add_test(NAME blas_${device} COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_blas.py)
    set_tests_properties(blas_${device} PROPERTIES LABELS ${device} TIMEOUT 600
                                                   ENVIRONMENT "${environment};KRYLITH_BLAS_DEVICE=${device}")
endforeach()
set_tests_properties(blas_gpu PROPERTIES SKIP_RETURN_CODE 5 RUN_SERIAL ON) # pytest found no GPU
