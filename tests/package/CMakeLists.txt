# A user's project, which `check` copies out of the tree. It is no part of kiln's build.

cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES C)

if(KILN_REPOSITORY)
  # Flags that kiln must not inherit, by each way that they can arrive.
  string(APPEND CMAKE_CXX_FLAGS " -Ofast -funsafe-math-optimizations")
  add_compile_options(-ffast-math)
  add_link_options(-ffast-math)
  add_library(options INTERFACE)
  target_compile_options(options INTERFACE -ffinite-math-only -march=native -ffp-contract=fast)
  link_libraries(options)

  include(FetchContent)
  FetchContent_Declare(kiln GIT_REPOSITORY ${KILN_REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(kiln)
else()
  find_package(kiln 0.1 REQUIRED)
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
foreach(name softmax strict_math)
  add_executable(from_c_${name} ${name}.c)
  target_link_libraries(from_c_${name} PRIVATE kiln::kiln)
endforeach()

if(CXX IN_LIST LANGUAGES)
  add_subdirectory(cpp)
endif()
