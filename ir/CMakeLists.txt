file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
kiln_layer(kiln_ir ${sources} ${PROJECT_SOURCE_DIR}/cmake/strict_math.cpp)
