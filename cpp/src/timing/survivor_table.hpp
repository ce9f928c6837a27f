#pragma once
#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <vector>

namespace timesep {

/// Spreads the bits of `x`. A path's key is the sum of this over its tracks, so an extension swaps one term.
constexpr std::uint64_t hash_of(std::uint64_t x) {
  x = (x + 0x9e3779b97f4a7c15U) * 0xbf58476d1ce4e5b9U;
  x = (x ^ (x >> 31U)) * 0x94d049bb133111ebU;
  return x ^ (x >> 29U);
}

/// Makes room for `size` values in place of those in `scratch`. Fresh memory can be slow, so it calls `check` as it
/// goes.
template <class Value>
void renew(std::vector<Value>& scratch, std::size_t size, const std::function<void()>& check) {
  constexpr std::size_t kStride = 1U << 20U;
  scratch.clear();
  scratch.reserve(std::bit_ceil(size));
  while (scratch.size() < size) {
    if (!scratch.empty() && check) check();
    scratch.resize(std::min(scratch.size() + kStride, size));
  }
}

/// Numbers distinct keys in order of arrival. Open-addressed, and emptied in constant time at every step.
class SurvivorTable {
 public:
  /// Forgets every key, and makes room for `most`.
  void reset(std::size_t most, const std::function<void()>& check = {}) {
    mask_ = std::bit_ceil(2 * most + 2) - 1;
    if (slots_.size() <= mask_ || ++round_ == 0) {
      renew(slots_, mask_ + 1, check);
      round_ = 1;
    }
    size_ = 0;
  }

  /// The number of `key`, which is the count of keys so far if it is new.
  std::uint32_t number(std::uint64_t key) {
    for (std::size_t at = key & mask_;; at = (at + 1) & mask_) {
      Slot& slot = slots_[at];
      if (slot.round != round_) slot = {key, size_++, round_};
      if (slot.key == key) return slot.number;
    }
  }

 private:
  struct Slot {
    std::uint64_t key = 0;
    std::uint32_t number = 0;
    std::uint32_t round = 0;
  };
  std::vector<Slot> slots_;
  std::size_t mask_ = 0;
  std::uint32_t round_ = 0;
  std::uint32_t size_ = 0;
};

}  // namespace timesep
