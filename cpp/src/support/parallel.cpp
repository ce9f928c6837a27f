#include "support/parallel.hpp"

#ifdef __linux__
#include <sched.h>
#endif

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <future>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "support/require.hpp"

namespace timesep {
namespace {

struct Stopped {};

std::size_t available_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1U, std::thread::hardware_concurrency());
}

}  // namespace

std::size_t thread_count(const Control& control) {
  constexpr int kMostThreads = 256;
  require(control.threads >= 0, "threads is ", control.threads, "; give 1 or more, or leave it out to use every core");
  return control.threads > 0 ? std::min(control.threads, kMostThreads) : available_cores();
}

void parallel_for(std::size_t count, const Control& control,
                  const std::function<void(std::size_t, const Worker&)>& task) {
  const std::size_t threads = std::min(count, thread_count(control));
  std::atomic<std::size_t> next = 0;
  std::atomic<std::size_t> done = 0;
  std::atomic<bool> stopping = false;
  std::exception_ptr failure;
  std::once_flag first_failure;

  const auto check = [&](std::size_t index) {
    if (stopping) throw Stopped{};
    if (index == 0 && control.poll) control.poll(static_cast<double>(done) / static_cast<double>(count));
  };
  const auto guarded = [&](const auto& action) {
    try {
      action();
    } catch (...) {
      std::call_once(first_failure, [&] { failure = std::current_exception(); });
      stopping = true;
    }
  };
  const auto work = [&](std::size_t index) {
    guarded([&] {
      const Worker worker{index, [&] { check(index); }};
      for (std::size_t item = next++; item < count; item = next++) {
        worker.check();
        task(item, worker);
        ++done;
      }
    });
  };

  std::vector<std::future<void>> helpers;
  helpers.reserve(threads);
  if (threads > 1) check(0);  // The helpers may take every item before this thread has one.
  for (std::size_t index = 1; index < threads; ++index) {
    try {
      helpers.push_back(std::async(std::launch::async, work, index));
    } catch (const std::system_error&) {
      break;  // The system has no more threads to give; those running share the items.
    }
  }
  work(0);
  for (auto& helper : helpers) {
    while (helper.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) guarded([&] { check(0); });
  }
  if (failure) std::rethrow_exception(failure);
}

Control stage(const Control& control, double from, double to) {
  if (!control.poll) return control;
  return {control.threads, [poll = control.poll, from, to](double share) { poll(from + share * (to - from)); }};
}

}  // namespace timesep
