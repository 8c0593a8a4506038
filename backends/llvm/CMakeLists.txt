# The loader is in every build. The module, which it loads on first use, needs LLVM.
kiln_layer(kiln_llvm_loader loader.cpp)
target_link_libraries(kiln_llvm_loader PUBLIC kiln_ir ${CMAKE_DL_LIBS})

# In a cross build, the search would find the build machine's LLVM.
if(NOT KILN_LLVM OR CMAKE_CROSSCOMPILING)
  return()
endif()
find_package(LLVM 19.1 CONFIG QUIET HINTS /usr/lib/llvm-19)
if(NOT LLVM_FOUND OR NOT TARGET LLVM)
  message(STATUS "No shared LLVM 19 was found, so there will be no llvm target")
  return()
endif()

add_library(kiln_llvm MODULE access.cpp compute.cpp module.cpp translate.cpp writer.cpp)
target_include_directories(kiln_llvm PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(kiln_llvm SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(kiln_llvm PRIVATE LLVM kiln_strict_math)
# Clang's UBSan would read in front of the generated code.
target_compile_options(kiln_llvm PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
set_target_properties(kiln_llvm PROPERTIES OUTPUT_NAME kiln_llvm-${PROJECT_VERSION}
                                           INSTALL_RPATH_USE_LINK_PATH ON)
add_dependencies(kiln_llvm_loader kiln_llvm)

file(RELATIVE_PATH libdir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(
  kiln_llvm_loader
  PRIVATE KILN_LLVM_FILE="libkiln_llvm-${PROJECT_VERSION}.so"
          KILN_LIBDIR_FROM_BINDIR="${libdir}" KILN_INSTALLED_LIBDIR="${CMAKE_INSTALL_FULL_LIBDIR}")

if(KILN_INSTALL)
  install(TARGETS kiln_llvm LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
