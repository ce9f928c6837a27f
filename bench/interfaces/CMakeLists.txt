cmake_minimum_required(VERSION 3.21)
project(jobs LANGUAGES CXX)

find_package(timesep CONFIG REQUIRED)
add_executable(jobs jobs.cpp)
target_link_libraries(jobs PRIVATE timesep::timesep)
