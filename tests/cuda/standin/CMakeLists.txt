# Makes standin/libcuda.so.1, in a folder of its own so that only a test that asks for it finds it.

if(NOT KILN_STANDIN OR CMAKE_CROSSCOMPILING OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()
find_path(KILN_CUDA_INCLUDE_DIR cuda.h PATHS /usr/local/cuda/include)
if(KILN_CUDA_INCLUDE_DIR)
  file(STRINGS ${KILN_CUDA_INCLUDE_DIR}/cuda.h version REGEX "^#define CUDA_VERSION 13")
endif()
if(NOT version)
  message(WARNING "No cuda.h of CUDA 13 was found, so the tests of the cuda target will be skipped. "
                  "Set KILN_CUDA_INCLUDE_DIR, or KILN_STANDIN=OFF.")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(kiln_standin SHARED ${sources})
kiln_compile_by_folder(kiln_standin)
target_include_directories(kiln_standin SYSTEM PUBLIC ${KILN_CUDA_INCLUDE_DIR})
target_compile_options(kiln_standin PRIVATE -O1 -Wno-missing-field-initializers -ffp-contract=off
                                            -fno-math-errno -fno-trapping-math)
# The interpreter's loops over a warp are worth vectors, and nothing else is worth the build's time.
set_source_files_properties(access.cpp execute.cpp float_arithmetic.cpp integer_arithmetic.cpp
                            PROPERTIES COMPILE_OPTIONS "-O3;-fno-semantic-interposition")
file(STRINGS /proc/cpuinfo has_avx2 REGEX "^flags.* avx2 " LIMIT_COUNT 1)
if(has_avx2)
  target_compile_options(kiln_standin PRIVATE -march=x86-64-v3)
endif()
target_link_options(kiln_standin PRIVATE LINKER:-z,nodelete,-Bsymbolic
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(
  kiln_standin PROPERTIES OUTPUT_NAME cuda SOVERSION 1 CXX_VISIBILITY_PRESET default
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standin)
