kiln_find_headers(CLI11 CLI/App.hpp libcli11-dev)

add_executable(kiln_sweep main.cpp)
target_include_directories(kiln_sweep PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(kiln_sweep SYSTEM PRIVATE ${KILN_CLI11_INCLUDE_DIR})
target_link_libraries(kiln_sweep PRIVATE kiln::kiln kiln_fmt)

if(KILN_TESTS)
  add_test(NAME sweep/f32 COMMAND kiln_sweep --samples 50000)
  add_test(NAME sweep/fast COMMAND kiln_sweep --samples 50000 --accuracy fast)
  add_test(NAME sweep/f64 COMMAND kiln_sweep --samples 20000 --f64)
endif()
