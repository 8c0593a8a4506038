file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
kiln_layer(kiln_fallback ${sources})
target_link_libraries(kiln_fallback PUBLIC kiln_ir)

# The loops must be vectorised whatever the kind of build. None of these flags changes a result.
set_source_files_properties(
  arithmetic.cpp control.cpp conversions.cpp fused.cpp memory.cpp
  PROPERTIES COMPILE_OPTIONS
             "-O2;-fopenmp-simd;-fno-math-errno;-fno-trapping-math;$<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>")
