# Compiles the library, the command and the tests in the batches of batches.py. Give this file as
# CMAKE_PROJECT_Krylith_INCLUDE.

set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_CURRENT_LIST_DIR}/compile)
set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CURRENT_LIST_DIR}/compile)
# GCC takes an included source for a header, in which anonymous namespaces are suspect.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
# By default GCC spends up to a fifth of its time on collecting garbage.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=ggc-min-heapsize=1000000>)

function(krylith_batch target)
    get_target_property(folder ${target} SOURCE_DIR)
    get_target_property(sources ${target} SOURCES)
    list(TRANSFORM sources PREPEND ${folder}/ REGEX "^[^/$]")

    # Of the CUDA files, those that only name kernels are batched. A source with flags of its own stays alone.
    set(batched ${sources})
    list(FILTER batched INCLUDE REGEX "\\.cpp$|kernels\\.cu$")
    foreach(source IN LISTS sources)
        foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES)
            get_source_file_property(own ${source} TARGET_DIRECTORY ${target} ${property})
            if(own)
                list(REMOVE_ITEM batched ${source})
            endif()
        endforeach()
    endforeach()
    list(REMOVE_ITEM sources ${batched})

    # A linker takes a batch whole, so what the BLAS library's local engine needs is kept apart from all that calls MPI.
    set(engine "/src/(core/.*|device/.*|comm/launcher|comm/own_cores|linalg/dense/streamed_product)\\.cpp$")
    foreach(part INCLUDE EXCLUDE)
        set(chosen ${batched})
        list(FILTER chosen ${part} REGEX ${engine})
        execute_process(COMMAND ${KRYLITH_PYTHON} -B ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/batches.py
                                ${PROJECT_BINARY_DIR}/batches ${chosen}
                        OUTPUT_VARIABLE batches OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
        string(REPLACE "\n" ";" batches "${batches}")
        list(PREPEND sources ${batches})
    endforeach()
    set_target_properties(${target} PROPERTIES SOURCES "${sources}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${batched})
endfunction()

function(krylith_batch_all)
    foreach(target krylith_internal krylith krylith_tests)
        if(TARGET ${target})
            krylith_batch(${target})
        endif()
    endforeach()
endfunction()
cmake_language(DEFER CALL krylith_batch_all)
