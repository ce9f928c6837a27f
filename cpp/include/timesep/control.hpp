#pragma once
#include <functional>

namespace timesep {

/// How a long call runs. Nothing here changes its result.
struct Control {
  int threads = 0;  ///< Most threads to use; 0 means one for each core that the process may run on.
  /// Called often with the share of the work done, on the calling thread only. Throw from it to stop the call.
  std::function<void(double)> poll = {};
};

}  // namespace timesep
