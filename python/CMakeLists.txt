# Makes an importable package in ${PROJECT_BINARY_DIR}/python, and fills the wheel.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/kiln)
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(kiln_python NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
kiln_compile_by_folder(kiln_python)
target_include_directories(kiln_python SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIRS})
target_link_libraries(kiln_python PRIVATE kiln::kiln kiln_strict_math)
# A process may hold another copy of kiln, in a C++ engine.
target_link_options(kiln_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(kiln_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY
                                                                 ${package})

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/kiln kiln/*.py
     kiln/*.pyi kiln/py.typed)
foreach(module IN LISTS modules)
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/kiln/${module} ${package}/${module} SYMBOLIC)
endforeach()

# The llvm target looks for its module beside the code that loads it.
if(TARGET kiln_llvm)
  add_dependencies(kiln_python kiln_llvm)
  add_custom_command(TARGET kiln_python POST_BUILD
                     COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE:kiln_llvm>
                             ${package}/$<TARGET_FILE_NAME:kiln_llvm>)
endif()

if(SKBUILD)
  install(TARGETS kiln_python LIBRARY DESTINATION kiln)
  if(TARGET kiln_llvm)
    install(TARGETS kiln_llvm LIBRARY DESTINATION kiln)
  endif()
endif()
