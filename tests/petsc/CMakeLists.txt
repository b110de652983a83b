# The plug-in, inside the petsc4py that lies with its PETSc.

find_path(PETSC4PY_DIR petsc4py/PETSc.py PATHS ${PETSC_PREFIX}/lib PATH_SUFFIXES python3/dist-packages NO_DEFAULT_PATH)
if(NOT PETSC4PY_DIR)
    message(STATUS "Krylith: the PETSc plug-in is not tested, because ${PETSC_PREFIX} has no petsc4py")
    return()
endif()

function(krylith_add_petsc_test name ranks options)
    add_test(NAME ${name} COMMAND ${launch} ${ranks} ${pytest} ${ARGN} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES LABELS cpu TIMEOUT 300 ENVIRONMENT
        "PYTHONPATH=${PETSC4PY_DIR};OMP_NUM_THREADS=1;PETSC_OPTIONS=-dll_append $<TARGET_FILE:krylith_petsc> ${options}")
endfunction()
foreach(ranks 1 3)
    krylith_add_petsc_test(petsc_${ranks}_ranks ${ranks} "" test_matrices.py test_solves.py)
endforeach()
krylith_add_petsc_test(petsc_everywhere 1 "-krylith_everywhere -krylith_method gmres" test_everywhere.py)
