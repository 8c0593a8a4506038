# Parsing these anew for each file would take a third of the build.
set(KILN_COMMON_HEADERS
    <algorithm> <array> <bit> <cmath> <functional> <map> <memory> <numeric> <optional> <span> <string>
    <unordered_map> <variant> <vector> <fmt/core.h>)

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
  list(LENGTH ARGN files)
  if(files GREATER 8)
    target_precompile_headers(${name} PRIVATE ${KILN_COMMON_HEADERS})
  endif()
endfunction()
