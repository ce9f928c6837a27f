# Programs that test the core with no Python: see `make sanitize` and `make races`. Only the core is instrumented.
cmake_minimum_required(VERSION 3.21)
project(native_tests LANGUAGES CXX)

find_package(timesep CONFIG REQUIRED)
foreach(program findings fuzz labels races)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE timesep::timesep)
  target_compile_options(${program} PRIVATE -g1 -O1 -Wall)
endforeach()
