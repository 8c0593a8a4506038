# kiln's own float arithmetic must be IEEE 754's: it folds constants, and it is the fallback.

# A contraction would make results depend on the C++ compiler and its flags.
add_compile_options(-ffp-contract=off)

# kiln_strict_math undoes the flags of a parent project or a packager, since what a library brings
# comes last on the command line. The level ends -Ofast. It also inlines `std::isnan` and its like,
# of which the linker would otherwise keep one copy, perhaps the user's.
add_library(kiln_strict_math INTERFACE)
set(kiln_undo "-O$<IF:$<CONFIG:Release>,3,2> -fno-fast-math -fno-unsafe-math-optimizations")

# Or else a shared object of kiln's would flush subnormals to zero in any process that loads it.
# Link options would not do: in a Makefile they come before CMAKE_SHARED_LINKER_FLAGS.
target_link_libraries(kiln_strict_math INTERFACE ${kiln_undo})

# A build of kiln alone, with nothing to undo, keeps the level that it was given.
string(TOUPPER "${CMAKE_BUILD_TYPE}" kiln_config)
get_directory_property(kiln_flags COMPILE_OPTIONS)
list(APPEND kiln_flags ${CMAKE_CXX_COMPILER_ARG1} ${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${kiln_config}})
if(NOT PROJECT_IS_TOP_LEVEL OR kiln_flags MATCHES "-Ofast|-math|signed-zeros|no-honor|fp-model|approx")
  # "SHELL:" keeps CMake from dropping one of them as a repeat.
  target_compile_options(kiln_strict_math INTERFACE "SHELL:${kiln_undo} -ffp-contract=off")
endif()
