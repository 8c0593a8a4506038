# The tests count allocations and locks, and make allocations and thread starts fail. Wrapping at
# link time, unlike replacing the functions, leaves the sanitizers their own versions.
target_link_options(test_jit PRIVATE LINKER:--wrap=_Znwm,--wrap=_ZnwmSt11align_val_t
                    LINKER:--wrap=pthread_mutex_lock,--wrap=pthread_create)

add_library(test_jit_plugin MODULE plugin/plugin.cpp)
target_link_libraries(test_jit_plugin PRIVATE kiln::kiln)
# As in the shared library, this hides the standard library's "unique" symbols, which would make
# dlclose do nothing.
target_link_options(test_jit_plugin PRIVATE
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
add_dependencies(test_jit test_jit_plugin)
target_compile_definitions(test_jit PRIVATE KILN_TEST_PLUGIN="$<TARGET_FILE:test_jit_plugin>")
