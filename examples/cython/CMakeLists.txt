cmake_minimum_required(VERSION 3.21)
project(tour LANGUAGES CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(timesep 0.1 CONFIG REQUIRED)  # scikit-build-core looks in site-packages.

add_custom_command(OUTPUT tour.cpp DEPENDS tour.pyx VERBATIM
                   COMMAND Python::Interpreter -m cython --cplus ${PROJECT_SOURCE_DIR}/tour.pyx -o tour.cpp)
python_add_library(tour MODULE WITH_SOABI ${PROJECT_BINARY_DIR}/tour.cpp)
target_link_libraries(tour PRIVATE timesep::timesep)
install(TARGETS tour DESTINATION .)
