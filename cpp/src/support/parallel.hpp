#pragma once
#include <cstddef>
#include <functional>

#include "timesep/control.hpp"

namespace timesep {

/// One thread's view of a `parallel_for`.
struct Worker {
  std::size_t index = 0;  ///< Below `thread_count`; use it to pick scratch memory.
  /// Throws if the call is being stopped. An item that can take more than 50 ms calls it now and then.
  std::function<void()> check = [] {};
};

/// The number of threads that `control` allows. Throws std::invalid_argument if it is negative.
[[nodiscard]] std::size_t thread_count(const Control& control);

/// Runs `task(item, worker)` for each item below `count`, polling between items, and rethrows the first exception.
/// Threads start and end within the call, so a forked child can call it too. Starting one costs about 40 µs.
void parallel_for(std::size_t count, const Control& control,
                  const std::function<void(std::size_t, const Worker&)>& task);

/// `control` for one stage of a call, which spans the shares `from` to `to` of its work.
[[nodiscard]] Control stage(const Control& control, double from, double to);

}  // namespace timesep
