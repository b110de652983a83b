file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(krylith ${sources})
target_compile_definitions(krylith PRIVATE KRYLITH_VERSION="${PROJECT_VERSION}")
target_link_libraries(krylith PRIVATE krylith_internal Boost::program_options rt)
