# The tests import the package from the build tree, so nothing is compiled twice or installed.

find_package(Python REQUIRED COMPONENTS Interpreter)

function(kiln_pytest name)
  add_test(
    NAME python/${name}
    COMMAND ${Python_EXECUTABLE} -m pytest -q -o cache_dir=${CMAKE_CURRENT_BINARY_DIR}/${name} ${ARGN}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(python/${name} PROPERTIES LABELS python TIMEOUT 600 ENVIRONMENT
                       "PYTHONPATH=${PROJECT_BINARY_DIR}/python;${standin_environment}")
endfunction()

kiln_pytest(pytest --ignore tests/python/test_random_programs.py)
kiln_pytest(RandomPrograms tests/python/test_random_programs.py)
