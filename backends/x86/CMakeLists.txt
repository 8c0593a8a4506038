file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
kiln_layer(kiln_x86 ${sources})
target_link_libraries(kiln_x86 PUBLIC kiln_ir kiln_asmjit)
target_compile_definitions(kiln_x86 PUBLIC KILN_HAS_X86)
