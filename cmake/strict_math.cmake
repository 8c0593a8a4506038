# kiln's own float arithmetic must be IEEE 754's: it folds constants, and it is the fallback.

# A contraction would make results depend on the C++ compiler and its flags.
add_compile_options(-ffp-contract=off)

# These undo the flags of a parent project or a packager. The level ends -Ofast. It also inlines
# `std::isnan` and its like, of which the linker would otherwise keep one copy, perhaps the user's.
set(kiln_undo "$<IF:$<CONFIG:Release>,-O3,-O2> -fno-fast-math -fno-unsafe-math-optimizations")

# Or else a shared object of kiln's would flush subnormals to zero in any process that loads it.
add_link_options("SHELL:${kiln_undo}")

# A library's options come last on the command line, and "SHELL:" keeps CMake from dropping one as
# a repeat. A build of kiln alone, with nothing to undo, keeps the level that it was given.
add_library(kiln_strict_math INTERFACE)
string(TOUPPER "${CMAKE_BUILD_TYPE}" kiln_config)
get_directory_property(kiln_flags COMPILE_OPTIONS)
list(APPEND kiln_flags ${CMAKE_CXX_COMPILER_ARG1} ${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${kiln_config}})
if(NOT PROJECT_IS_TOP_LEVEL OR kiln_flags MATCHES "-Ofast|-math|signed-zeros|no-honor|fp-model|approx")
  target_compile_options(kiln_strict_math INTERFACE "SHELL:${kiln_undo} -ffp-contract=off")
endif()
