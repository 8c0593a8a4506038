file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
kiln_layer(kiln_fallback ${sources})
target_link_libraries(kiln_fallback PUBLIC kiln_ir)
