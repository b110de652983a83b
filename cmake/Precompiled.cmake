# A build with the tests precompiles the headers that most files parse. Ours are not among them, since the compiler
# would then take them for system headers, and not warn about them.

function(krylith_precompile target)
    list(TRANSFORM ARGN REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:<\\0$<ANGLE-R>>")
    target_precompile_headers(${target} PRIVATE ${ARGN})
endfunction()

set(common algorithm array chrono cmath functional map memory numeric optional span sstream vector fmt/core.h mpi.h)
krylith_precompile(krylith_internal ${common})
krylith_precompile(krylith ${common} nlohmann/json.hpp)
krylith_precompile(krylith_tests ${common} gmock/gmock.h)
