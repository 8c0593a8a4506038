# The listing is written for clang's assembler. The GNU one takes it too.
find_program(KILN_ASSEMBLER NAMES clang-19 clang cc REQUIRED)
set_property(SOURCE x86_test.cpp TARGET_DIRECTORY test_backends
             PROPERTY COMPILE_DEFINITIONS KILN_ASSEMBLER="${KILN_ASSEMBLER}")
