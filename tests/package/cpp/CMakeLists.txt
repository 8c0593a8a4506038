# C++ is enabled for this folder alone, so that the one above stays a C project.
enable_language(CXX)

add_executable(from_cpp main.cpp softmax.cpp)
target_link_libraries(from_cpp PRIVATE kiln::kiln)

add_library(plugin SHARED softmax.cpp)
target_link_libraries(plugin PRIVATE kiln::kiln)
add_executable(from_plugin main.cpp)
target_link_libraries(from_plugin PRIVATE plugin)
