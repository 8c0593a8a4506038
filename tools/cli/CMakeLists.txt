kiln_find_headers(CLI11 CLI/App.hpp libcli11-dev)

# All but `main`, so that tests and fuzzers can call it.
add_library(kiln_commands STATIC array.cpp commands.cpp files.cpp npy.cpp npy_type.cpp
                                 operands.cpp timing.cpp)
kiln_compile_by_folder(kiln_commands)
target_include_directories(kiln_commands PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(kiln_commands PUBLIC kiln::kiln kiln_fmt Threads::Threads)

add_executable(kiln_cli main.cpp)
target_include_directories(kiln_cli SYSTEM PRIVATE ${KILN_CLI11_INCLUDE_DIR})
target_link_libraries(kiln_cli PRIVATE kiln_commands)
# Optimising CLI11 takes longer than it could ever save.
target_compile_options(kiln_cli PRIVATE -O0)
set_target_properties(kiln_cli PROPERTIES OUTPUT_NAME kiln)

if(KILN_INSTALL)
  if(BUILD_SHARED_LIBS)
    file(RELATIVE_PATH to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_target_properties(kiln_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${to_library}")
  endif()
  install(TARGETS kiln_cli)
endif()
