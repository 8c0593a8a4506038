find_package(benchmark REQUIRED)
add_executable(kiln_bench peers.cpp scaling.cpp)
target_include_directories(kiln_bench PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(kiln_bench PRIVATE kiln::kiln benchmark::benchmark_main)

# Each peer takes part if it is installed. oneDNN's own CMake package would also ask for OpenCL's.
find_library(KILN_ONEDNN dnnl)
if(KILN_ONEDNN)
  target_sources(kiln_bench PRIVATE onednn.cpp)
  target_compile_definitions(kiln_bench PRIVATE KILN_WITH_ONEDNN)
  target_link_libraries(kiln_bench PRIVATE ${KILN_ONEDNN} gomp)
endif()

# Releases of XNNPACK from 2023 on set operators up in another way.
find_library(KILN_XNNPACK XNNPACK)
find_file(KILN_XNNPACK_HEADER xnnpack.h)
if(KILN_XNNPACK AND KILN_XNNPACK_HEADER)
  file(STRINGS ${KILN_XNNPACK_HEADER} xnnpack_is_newer REGEX xnn_reshape_)
  if(NOT xnnpack_is_newer)
    target_sources(kiln_bench PRIVATE xnnpack.cpp)
    target_compile_definitions(kiln_bench PRIVATE KILN_WITH_XNNPACK)
    target_link_libraries(kiln_bench PRIVATE ${KILN_XNNPACK})
  endif()
endif()

find_package(Eigen3 QUIET NO_MODULE)
if(Eigen3_FOUND)
  target_sources(kiln_bench PRIVATE eigen.cpp)
  target_compile_definitions(kiln_bench PRIVATE KILN_WITH_EIGEN)
  target_link_libraries(kiln_bench PRIVATE Eigen3::Eigen)
  # Eigen picks its instructions when it is compiled.
  set_source_files_properties(eigen.cpp PROPERTIES COMPILE_OPTIONS "-march=native;-ffp-contract=fast")
endif()
