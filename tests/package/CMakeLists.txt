# A user's project, which `check` copies out of the tree. It is no part of kiln's build.

cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES ${LANGUAGES})

if(KILN_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(kiln GIT_REPOSITORY ${KILN_REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(kiln)
else()
  find_package(kiln 0.1 REQUIRED)
endif()

add_executable(from_c softmax.c)
target_link_libraries(from_c PRIVATE kiln::kiln)

if(CXX IN_LIST LANGUAGES)
  add_executable(from_cpp main.cpp softmax.cpp)
  target_link_libraries(from_cpp PRIVATE kiln::kiln)

  add_library(plugin SHARED softmax.cpp)
  target_link_libraries(plugin PRIVATE kiln::kiln)
  add_executable(from_plugin main.cpp)
  target_link_libraries(from_plugin PRIVATE plugin)
endif()
