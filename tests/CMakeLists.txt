include(GoogleTest)
if(CMAKE_CROSSCOMPILING)
  # Debian's libgtest-dev has sources, which serve any architecture.
  set(INSTALL_GTEST OFF)
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
else()
  find_package(GTest REQUIRED)
endif()

file(GLOB sources CONFIGURE_DEPENDS support/*.cpp)
add_library(kiln_test_support STATIC ${sources})
target_include_directories(kiln_test_support PUBLIC ${PROJECT_SOURCE_DIR}
                                                    ${PROJECT_SOURCE_DIR}/jit/include)
target_link_libraries(kiln_test_support PUBLIC GTest::gmock GTest::gtest_main kiln_fmt ${CMAKE_DL_LIBS})
# Tests take longer to compile than to run.
target_compile_options(kiln_test_support PUBLIC $<$<CONFIG:Release>:-O1>)

add_subdirectory(cuda/standin)
if(TARGET kiln_standin)
  set(standin ${PROJECT_BINARY_DIR}/standin/libcuda.so.1)
  set(standin_environment KILN_STANDIN_FILE=${standin})
  set_property(SOURCE support/card.cpp PROPERTY COMPILE_DEFINITIONS KILN_STANDIN_FILE="${standin}")
  add_dependencies(kiln_test_support kiln_standin)
endif()

function(kiln_discover_tests name)
  gtest_discover_tests(
    test_${name}
    TEST_PREFIX ${name}/
    DISCOVERY_MODE PRE_TEST
    DISCOVERY_TIMEOUT 60
    NO_PRETTY_VALUES
    PROPERTIES LABELS ${name} TIMEOUT 600)
endfunction()

# kiln_test(NAME FOLDER LIBRARY...) makes bin/test_NAME of a folder's sources. A CMakeLists.txt in
# the folder may add to it.
function(kiln_test name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE kiln_test_support ${ARGN})
  kiln_compile_by_folder(test_${name})
  kiln_discover_tests(${name})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endfunction()

kiln_test(ir ir kiln_ir)
kiln_test(math ir/math kiln_ir kiln_fallback $<TARGET_NAME_IF_EXISTS:kiln_x86>)
kiln_test(fallback fallback kiln_fallback)
kiln_test(backends backends kiln_fallback kiln_llvm_loader $<TARGET_NAME_IF_EXISTS:kiln_x86>)
kiln_test(kernels kernels kiln_jit)
kiln_test(planner planner kiln_jit)
kiln_test(jit jit kiln_jit)
if(TARGET kiln_standin)
  kiln_test(cuda cuda kiln_jit kiln_standin)
else()
  add_test(NAME cuda COMMAND sh -c "echo 'there is no stand-in for the CUDA driver'; exit 77")
  set_tests_properties(cuda PROPERTIES LABELS cuda SKIP_RETURN_CODE 77)
endif()

if(KILN_PYTHON)
  add_subdirectory(python)
endif()

if(TARGET kiln_cli)
  add_subdirectory(fuzz)
endif()
if(TARGET kiln_cli AND NOT CMAKE_CROSSCOMPILING)
  include(outside.cmake)
endif()
