file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
kiln_layer(kiln_fallback ${sources})
target_link_libraries(kiln_fallback PUBLIC kiln_ir)

# The loops must be vectorised whatever the kind of build. None of these flags changes a result.
set(loop_flags -O2 -fno-math-errno -fno-trapping-math)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  list(APPEND loop_flags -fopenmp-simd -fpeel-loops)
else()
  list(APPEND loop_flags -Wno-pass-failed) # A sanitizer's checks stop the vectoriser.
endif()
set_source_files_properties(arithmetic.cpp control.cpp conversions.cpp fold.cpp fused.cpp memory.cpp
                            PROPERTIES COMPILE_OPTIONS "${loop_flags}")
