cmake_minimum_required(VERSION 3.21)
project(timesep VERSION 0.2.0 LANGUAGES CXX)

set(TIMESEP_SANITIZE "" CACHE STRING "Sanitizers for the core, such as address,undefined or thread")

if(MSVC)
  message(FATAL_ERROR "timesep needs GCC or Clang. On Windows, install MinGW-w64, and set CMAKE_GENERATOR=Ninja and CXX=g++.")
endif()

set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release)
endif()
find_package(Threads REQUIRED)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/src/*.cpp)
add_library(timesep STATIC ${core_sources})
add_library(timesep::timesep ALIAS timesep)
target_compile_features(timesep PUBLIC cxx_std_20)
target_include_directories(timesep PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include> PRIVATE cpp/src)
target_link_libraries(timesep PUBLIC Threads::Threads)
set_target_properties(timesep PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
# Loops vectorise only if maths may not trap or set errno. Without contraction, every CPU gives the same bits.
target_compile_options(timesep PRIVATE -Wall -Wextra -fopenmp-simd -fno-trapping-math -fno-math-errno -ffp-contract=off)
if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC spills AVX registers to a stack that Windows does not align for them: its bug 54412.
  target_compile_options(timesep PRIVATE -Wa,-muse-unaligned-vector-move)
endif()
if(TIMESEP_SANITIZE)
  target_compile_options(timesep PRIVATE -Og -g1 -fsanitize=${TIMESEP_SANITIZE} -fno-sanitize-recover=all
                                         -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  target_link_options(timesep PUBLIC -fsanitize=${TIMESEP_SANITIZE})
endif()

if(SKBUILD)
  set(CMAKE_INSTALL_LIBDIR lib)  # The same folder in every wheel.
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  target_link_libraries(_core PRIVATE timesep)
  target_include_directories(_core PRIVATE cpp/src)  # For the lists of fields.
  target_compile_options(_core PRIVATE -O1)  # Bindings only translate, and compile much faster so.
  set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)  # Parses pybind11 once.
  if(MINGW)
    target_compile_options(_core PRIVATE -Wa,-mbig-obj)
    target_link_options(_core PRIVATE -static)  # Users have none of MinGW's libraries.
  endif()
  install(TARGETS _core DESTINATION .)
endif()

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/timesep)
write_basic_package_version_file(timesepConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS timesep EXPORT timesepTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY cpp/include/ TYPE INCLUDE)
install(EXPORT timesepTargets NAMESPACE timesep:: DESTINATION ${package_dir})
install(FILES cmake/timesepConfig.cmake ${PROJECT_BINARY_DIR}/timesepConfigVersion.cmake DESTINATION ${package_dir})
