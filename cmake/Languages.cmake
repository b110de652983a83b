# Fortran and Python, for our own examples and tests. A project that includes this one has its own languages.
if(NOT PROJECT_IS_TOP_LEVEL)
    return()
endif()

set(callers_languages C CXX)
if(KRYLITH_TESTS)
    include(CheckLanguage)
    check_language(Fortran)
    if(CMAKE_Fortran_COMPILER)
        enable_language(Fortran)
        list(APPEND callers_languages Fortran)
    else()
        message(STATUS "Krylith: the Fortran module is not tested, because no Fortran compiler was found")
        unset(CMAKE_Fortran_COMPILER CACHE) # so that one installed later is found
    endif()
endif()

# The system's Python comes first, since it is the one that sees the packages that `make test` installs.
find_program(KRYLITH_PYTHON python3 HINTS /usr/bin DOC "The Python for the package in the build folder, and the tests")
