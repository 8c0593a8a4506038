file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
kiln_layer(kiln_cuda ${sources})
target_link_libraries(kiln_cuda PUBLIC kiln_ir ${CMAKE_DL_LIBS})
