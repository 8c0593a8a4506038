target_compile_definitions(test_math PRIVATE $<$<TARGET_EXISTS:kiln_x86>:KILN_TEST_X86>)
