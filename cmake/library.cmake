# kiln::kiln is the one library that users link to: all the layers, behind the public headers.

add_library(kiln)
add_library(kiln::kiln ALIAS kiln)
get_property(layers GLOBAL PROPERTY KILN_LAYERS)
foreach(layer IN LISTS layers)
  target_sources(kiln PRIVATE $<TARGET_OBJECTS:${layer}>)
  add_dependencies(kiln ${layer})
endforeach()

# CMake refuses a C++ feature in a folder that has not enabled C++.
target_compile_features(kiln PUBLIC $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
target_include_directories(kiln PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/jit/include>
                                       $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_include_directories(kiln SYSTEM PUBLIC $<BUILD_INTERFACE:${KILN_DLPACK_INCLUDE_DIR}>)
if(TARGET kiln_asmjit)
  target_link_libraries(kiln PRIVATE kiln_asmjit)
endif()
target_link_libraries(kiln PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(kiln PROPERTIES LINKER_LANGUAGE CXX VERSION ${PROJECT_VERSION}
                                      SOVERSION ${PROJECT_VERSION_MAJOR})

if(BUILD_SHARED_LIBS)
  target_link_libraries(kiln PRIVATE kiln_strict_math)
  set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
  target_link_options(kiln PRIVATE LINKER:--gc-sections LINKER:--version-script=${exports})
  set_target_properties(kiln PROPERTIES LINK_DEPENDS ${exports})
else()
  # What a program that is linked by the C compiler lacks.
  set(KILN_CXX_RUNTIME ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  list(REMOVE_ITEM KILN_CXX_RUNTIME ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
  foreach(library IN LISTS KILN_CXX_RUNTIME)
    target_link_libraries(kiln INTERFACE $<$<LINK_LANGUAGE:C>:${library}>)
  endforeach()
endif()
