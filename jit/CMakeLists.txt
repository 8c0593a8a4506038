# The llvm target's loader is in every build; its module is a file of its own.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp ${PROJECT_SOURCE_DIR}/backends/llvm/loader*.cpp)
kiln_layer(kiln_jit ${sources})
target_include_directories(kiln_jit PUBLIC include)
target_compile_definitions(kiln_jit PRIVATE KILN_VERSION="${PROJECT_VERSION}")
target_link_libraries(kiln_jit PUBLIC kiln_ir kiln_fallback $<TARGET_NAME_IF_EXISTS:kiln_x86>
                                      Threads::Threads ${CMAKE_DL_LIBS})
