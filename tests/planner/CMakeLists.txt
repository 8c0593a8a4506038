target_compile_definitions(test_planner PRIVATE KILN_TEST_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
