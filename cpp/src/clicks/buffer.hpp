#pragma once
#include <cstddef>
#include <new>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace timesep::clicks {

/// Allocates from the start of a cache line, so that no vector of values lies across two, and leaves new values unset.
/// Large buffers ask for huge pages, since touching small ones for the first time takes as long as a transform.
template <class T>
struct LineAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming)
  static constexpr std::size_t kLine = 64, kHugePage = std::size_t{2} << 20U;

  LineAllocator() = default;
  template <class U>
  explicit LineAllocator(const LineAllocator<U>& /*other*/) {}

  [[nodiscard]] T* allocate(std::size_t count) {
    void* values = ::operator new(count * sizeof(T), alignment(count));
#ifdef MADV_HUGEPAGE
    if (count * sizeof(T) >= kHugePage) madvise(values, count * sizeof(T) / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
    return static_cast<T*>(values);
  }
  void deallocate(T* values, std::size_t count) { ::operator delete(values, alignment(count)); }
  void construct(T* /*value*/) {}
  bool operator==(const LineAllocator&) const = default;

 private:
  static std::align_val_t alignment(std::size_t count) {
    return std::align_val_t{count * sizeof(T) < kHugePage ? kLine : kHugePage};
  }
};

/// Values that kernels run over. Those that a size alone adds are not zero.
using Buffer = std::vector<float, LineAllocator<float>>;

}  // namespace timesep::clicks
