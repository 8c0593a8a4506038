# The tests import the package from the build tree, so nothing is compiled twice or installed.

find_package(Python REQUIRED COMPONENTS Interpreter)
add_test(
  NAME python/pytest
  COMMAND ${Python_EXECUTABLE} -m pytest -q -o cache_dir=${CMAKE_CURRENT_BINARY_DIR}/cache
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(python/pytest PROPERTIES LABELS python TIMEOUT 600 ENVIRONMENT
                     "PYTHONPATH=${PROJECT_BINARY_DIR}/python;${standin_environment}")
