# kiln_asmjit is a private, position-independent asmjit: the system's if it has the API that kiln is
# written for (later releases rename everything), else one built from source.

find_path(KILN_ASMJIT_INCLUDE_DIR asmjit/x86.h)
find_library(KILN_ASMJIT_ARCHIVE libasmjit.a)
if(KILN_ASMJIT_INCLUDE_DIR AND KILN_ASMJIT_ARCHIVE AND NOT FETCHCONTENT_SOURCE_DIR_KILN_ASMJIT)
  try_compile(
    kiln_asmjit_fits ${PROJECT_BINARY_DIR}/asmjit_probe ${CMAKE_CURRENT_LIST_DIR}/asmjit_probe.cpp
    CMAKE_FLAGS -DINCLUDE_DIRECTORIES=${KILN_ASMJIT_INCLUDE_DIR}
    COMPILE_DEFINITIONS -DASMJIT_STATIC -w
    LINK_LIBRARIES ${KILN_ASMJIT_ARCHIVE} Threads::Threads rt)
else()
  set(kiln_asmjit_fits FALSE)
endif()

if(kiln_asmjit_fits)
  # Debian's archive cannot go into a shared object, because of the way it refers to `stderr`. The
  # copy refers to a variable of ours instead.
  set(members ${PROJECT_BINARY_DIR}/asmjit)
  if(${KILN_ASMJIT_ARCHIVE} IS_NEWER_THAN ${members}/libasmjit.a)
    file(REMOVE_RECURSE ${members})
    file(MAKE_DIRECTORY ${members})
    execute_process(
      COMMAND ${CMAKE_OBJCOPY} --redefine-sym stderr=kiln_asmjit_stderr ${KILN_ASMJIT_ARCHIVE}
              ${members}/libasmjit.a COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND ${CMAKE_AR} x libasmjit.a WORKING_DIRECTORY ${members}
                    COMMAND_ERROR_IS_FATAL ANY)
  endif()
  file(GLOB objects ${members}/*.o)
  add_library(kiln_asmjit STATIC ${objects} ${CMAKE_CURRENT_LIST_DIR}/asmjit_stderr.cpp)
  target_compile_options(kiln_asmjit PRIVATE -fno-lto)
  set(kiln_asmjit_headers ${KILN_ASMJIT_INCLUDE_DIR})
else()
  include(FetchContent)
  if(POLICY CMP0135)
    cmake_policy(SET CMP0135 NEW)
  endif()
  if(NOT FETCHCONTENT_SOURCE_DIR_KILN_ASMJIT)
    message(STATUS "No static asmjit with kiln's API is installed, so one will be downloaded. "
                   "To build offline, set FETCHCONTENT_SOURCE_DIR_KILN_ASMJIT to its sources.")
  endif()
  # Debian 13's source archive, which unlike one that a forge makes on demand keeps its hash. It
  # will move to the second host when that release is retired.
  set(archive debian/pool/main/a/asmjit/asmjit_0.0~git20231115.1da9e4d.orig.tar.xz)
  # SOURCE_SUBDIR names a folder without a CMakeLists.txt, so that only the sources are taken.
  FetchContent_Declare(
    kiln_asmjit
    URL https://deb.debian.org/${archive} https://archive.debian.org/${archive}
    URL_HASH SHA256=361308fc510137aa87d4dd6587ec84949b01ad654b77feea8ef145046587d493
    SOURCE_SUBDIR src)
  FetchContent_MakeAvailable(kiln_asmjit)
  set(kiln_asmjit_headers ${kiln_asmjit_SOURCE_DIR}/src)
  file(GLOB sources ${kiln_asmjit_headers}/asmjit/core/*.cpp ${kiln_asmjit_headers}/asmjit/x86/*.cpp)
  add_library(kiln_asmjit STATIC ${sources})
  target_compile_options(kiln_asmjit PRIVATE -w -ffunction-sections -fdata-sections)
  target_compile_definitions(kiln_asmjit PUBLIC $<BUILD_INTERFACE:ASMJIT_NO_FOREIGN>)
endif()

target_include_directories(kiln_asmjit SYSTEM PUBLIC $<BUILD_INTERFACE:${kiln_asmjit_headers}>)
target_compile_definitions(kiln_asmjit PUBLIC $<BUILD_INTERFACE:ASMJIT_STATIC>)
target_link_libraries(kiln_asmjit PRIVATE Threads::Threads rt)
