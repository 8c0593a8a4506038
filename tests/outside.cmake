# Tests that use kiln from outside, as its users do: the command, the manual and the installation.

find_package(Python COMPONENTS Interpreter)
execute_process(COMMAND ${Python_EXECUTABLE} -c "import numpy, pytest" RESULT_VARIABLE lacks_pytest
                OUTPUT_QUIET ERROR_QUIET)

set(libraries "$<TARGET_FILE:kiln> -Wl,-rpath,$<TARGET_FILE_DIR:kiln>")
if(TARGET kiln_asmjit)
  string(APPEND libraries " $<TARGET_FILE:kiln_asmjit>")
endif()
set(environment
    KILN_COMMAND=$<TARGET_FILE:kiln_cli>
    "KILN_COMPILE_C=${CMAKE_C_COMPILER} -std=c11 -pedantic-errors"
    "KILN_COMPILE_CPP=${CMAKE_CXX_COMPILER} -std=c++20 ${CMAKE_CXX_FLAGS}"
    "KILN_LIBRARIES=${libraries} -pthread -ldl"
    PYTHONDONTWRITEBYTECODE=1
    ${standin_environment})
if(KILN_PYTHON)
  list(APPEND environment KILN_HAS_PYTHON=1 PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endif()

foreach(folder tools golden docs)
  if(lacks_pytest)
    add_test(NAME ${folder} COMMAND sh -c "echo 'needs Python with NumPy and pytest'; exit 77")
  else()
    add_test(NAME ${folder} COMMAND ${Python_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider
                                    ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
  endif()
  set_tests_properties(${folder} PROPERTIES LABELS ${folder} ENVIRONMENT "${environment}"
                                            SKIP_RETURN_CODE 77 COST 30)
endforeach()

if(KILN_INSTALL)
  add_test(NAME package COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/check installed
                                ${PROJECT_BINARY_DIR})
  set_tests_properties(package PROPERTIES LABELS package COST 20 ENVIRONMENT
                       "CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER}")
endif()
