#pragma once
// What every pass over a sound starts with: read a segment, and whiten a channel of it.
#include <functional>
#include <optional>
#include <vector>

#include "clicks/measure.hpp"
#include "clicks/segments.hpp"
#include "clicks/whiten.hpp"
#include "support/parallel.hpp"

namespace timesep::clicks {

/// The frequencies, in cycles a sample, in which clicks are sought.
[[nodiscard]] Band searched_band(double fs, const DetectOptions& options);

/// One thread's way into the sound.
class Front {
 public:
  Front(const Sound& sound, const DetectOptions& options, const Segments& segments);

  /// A channel of a segment, which is not read if it is in the cache.
  [[nodiscard]] const White& whitened(std::size_t segment, int channel);

  /// Reads a channel of a segment, and whitens it into `white()`. Returns false if the channel is constant there.
  bool load(std::size_t segment, int channel);

  [[nodiscard]] const White& white() const { return *white_; }
  [[nodiscard]] Gauge& gauge() { return gauge_; }

  /// Whether a click at this place of the trace can be measured, lies in the sound, and is no artefact of clipping.
  [[nodiscard]] bool admits(const Peak& peak) const;

  /// The `strength` of a peak that is admitted.
  [[nodiscard]] double strength(const Peak& peak) const;

  /// Whether a click, timed from the start of the trace, is only where a tone starts or stops.
  [[nodiscard]] bool ends_a_tone(const Click& click) const;

 private:
  void read(std::size_t segment, int channel);

  const Sound& sound_;
  const Segments& segments_;
  WhiteCache* cache_;
  std::optional<std::size_t> segment_;
  int channel_ = -1;
  Buffer frames_;
  Trace trace_;
  Whitener whitener_;
  White own_;
  const White* white_ = &own_;  // Or one in the cache.
  Gauge gauge_;
};

/// Runs `task(state, item, worker)` for each item, with a `State` for each thread, which `make` returns.
template <class Make, class Task>
void for_each_with(std::size_t count, const Control& control, const Make& make, const Task& task) {
  std::vector<decltype(make())> states(thread_count(control));
  parallel_for(count, control, [&](std::size_t item, const Worker& worker) {
    auto& state = states[worker.index];
    if (!state) state = make();
    task(*state, item, worker);
  });
}

}  // namespace timesep::clicks
