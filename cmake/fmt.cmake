# kiln_fmt is a private copy of fmt, made from its headers, so that the library needs no libfmt.

kiln_find_headers(FMT fmt/core.h libfmt-dev)
file(STRINGS ${KILN_FMT_INCLUDE_DIR}/fmt/core.h kiln_fmt_is_listed
     REGEX "define FMT_VERSION (9|10)[0-9][0-9][0-9][0-9]$")

add_library(kiln_fmt STATIC EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/fmt.cpp)
set_property(GLOBAL APPEND PROPERTY KILN_LAYERS kiln_fmt)
target_include_directories(kiln_fmt SYSTEM PUBLIC ${KILN_FMT_INCLUDE_DIR})
target_link_libraries(kiln_fmt PUBLIC kiln_strict_math)
target_compile_options(kiln_fmt PRIVATE -ffunction-sections -fdata-sections)
# A namespace of its own keeps the copy apart from any fmt in the user's program.
target_compile_definitions(
  kiln_fmt PUBLIC "FMT_BEGIN_NAMESPACE=namespace fmt { inline namespace kiln_copy {"
                  "FMT_END_NAMESPACE=}}")
# Compiling the formatter once saves seconds in each file, but takes a list of templates that is
# particular to some versions.
if(NOT kiln_fmt_is_listed)
  target_compile_definitions(kiln_fmt PUBLIC FMT_HEADER_ONLY)
  # Without this, fmt 12.2 leaves `fmt::format` out of <fmt/core.h>.
  target_compile_definitions(kiln_fmt PUBLIC FMT_DEPRECATED_HEAVY_CORE)
endif()
