#pragma once
#include <cstdlib>
inline int tune_generation = 0;
#define TUNE(name, value) ([] { static int g = -1; static double v; if (g != tune_generation) { v = std::getenv(#name) ? std::atof(std::getenv(#name)) : (value); g = tune_generation; } return v; }())
