#pragma once
#include <limits>
#include <memory>

#include "timesep/separate.hpp"

namespace timesep {

/// `separate` for events that are still arriving: the same labels, in constant memory. Not for two threads at once.
class Stream {
 public:
  /// An event is final once this many later events have come, or this much time has passed.
  struct Delay {
    std::size_t events;
    double time;
  };

  explicit Stream(const Parameters& parameters);
  Stream(Stream&&) noexcept;
  Stream& operator=(Stream&&) noexcept;
  ~Stream();

  /// Adds events, and promises that no more will come before `now`. Returns the labels of the events that became
  /// final, which follow on from those returned before. Bad or late events throw std::invalid_argument, and change
  /// nothing. If `control.poll` throws, the events are kept, and a later call returns their labels.
  Labelling push(const Events& events, double now = -std::numeric_limits<double>::infinity(),
                 const Control& control = {});
  /// Returns the labels of all the remaining events. Nothing may be pushed afterwards.
  Labelling close(const Control& control = {});
  /// Changes the parameters for the events that are not yet final. Trains go on across the change.
  void retune(const Parameters& parameters);
  /// Changes them from the event `segment.first` on, which must not be final, nor before an earlier such change.
  void retune(const Segment& segment);
  [[nodiscard]] Delay delay() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace timesep
