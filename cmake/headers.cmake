# kiln_find_headers(NAME HEADER PACKAGE) sets KILN_NAME_INCLUDE_DIR for a library of headers alone.
# Unlike the library's own CMake package, this also serves a cross build.
function(kiln_find_headers name header package)
  find_path(KILN_${name}_INCLUDE_DIR ${header})
  if(NOT KILN_${name}_INCLUDE_DIR)
    message(FATAL_ERROR "kiln needs <${header}>. Install it (${package} on Debian), "
                        "or set KILN_${name}_INCLUDE_DIR.")
  endif()
endfunction()
