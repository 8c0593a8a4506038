# Each example checks its own result. The Python ones are run by tests/python/test_examples.py.

foreach(language IN ITEMS c cpp)
  add_executable(example_${language} softmax.${language})
  target_link_libraries(example_${language} PRIVATE kiln::kiln)
  add_test(NAME examples/softmax.${language} COMMAND example_${language})
  set_tests_properties(examples/softmax.${language} PROPERTIES LABELS examples)
endforeach()
