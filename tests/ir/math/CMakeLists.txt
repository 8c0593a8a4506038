target_compile_definitions(test_math PRIVATE $<$<TARGET_EXISTS:kiln_x86>:KILN_TEST_X86>)
# Some linkers take all of the test support, which calls the public API.
target_link_libraries(test_math PRIVATE kiln_jit)
