# Compiles each folder of a target's sources as one unit, which takes a third of the time. So the
# private names of a folder's files must differ. -DCMAKE_UNITY_BUILD=OFF compiles them one by one.
function(kiln_compile_by_folder target)
  if(DEFINED CMAKE_UNITY_BUILD AND NOT CMAKE_UNITY_BUILD)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${group})
  endforeach()
endfunction()

# kiln_layer(NAME SOURCE...) makes one layer of the compiler. The library takes the layers' objects,
# and the tests link to them one by one, which also holds each to the dependencies that it declares.
function(kiln_layer name)
  add_library(${name} STATIC EXCLUDE_FROM_ALL ${ARGN})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_include_directories(${name} SYSTEM PUBLIC ${KILN_DLPACK_INCLUDE_DIR})
  target_compile_options(${name} PRIVATE -ffunction-sections -fdata-sections)
  # The compiler's own code gains no speed from -O3, and grows by a fifth.
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O2>)
  target_link_libraries(${name} PUBLIC kiln_fmt)
  set_property(GLOBAL APPEND PROPERTY KILN_LAYERS ${name})
  kiln_compile_by_folder(${name})
endfunction()
