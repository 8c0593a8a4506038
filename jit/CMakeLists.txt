file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
kiln_layer(kiln_jit ${sources})
target_include_directories(kiln_jit PUBLIC include)
target_compile_definitions(kiln_jit PRIVATE KILN_VERSION="${PROJECT_VERSION}")
target_link_libraries(kiln_jit PUBLIC kiln_ir kiln_fallback $<TARGET_NAME_IF_EXISTS:kiln_x86>
                                      kiln_llvm_loader kiln_cuda Threads::Threads)
