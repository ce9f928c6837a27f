#include <algorithm>

#include "song/lanes.hpp"
#include "support/parallel.hpp"
#include "support/require.hpp"

namespace timesep::song {
namespace {

constexpr std::size_t kRows = 4;  // Rows that share one pass over each other row.

TIMESEP_INLINE void fill_rows(const float* rows, std::size_t count, std::size_t length, std::size_t first,
                              float* products) {
  const float* own[kRows];
  for (std::size_t i = 0; i < kRows; ++i) own[i] = rows + std::min(first + i, count - 1) * length;
  for (std::size_t other = first; other < count; ++other) {
    Lanes sums[kRows];
    for (std::size_t at = 0; at < length; at += kTile) {
      const Lanes values = load(rows + other * length + at);
      for (std::size_t i = 0; i < kRows; ++i) sums[i] += load(own[i] + at) * values;
    }
    for (std::size_t i = 0; i < kRows && first + i <= other; ++i) {
      products[(first + i) * count + other] = products[other * count + first + i] = sum(sums[i]);
    }
  }
}

}  // namespace

std::vector<float> gram(std::span<const float> rows, std::size_t count, const Control& control) {
  require(count >= 1 && count <= (1U << 15U) && rows.size() % (count * kTile) == 0, "there are ", rows.size(),
          " values in ", count, " rows; give 1 to 32768 rows, each a multiple of ", kTile, " long");
  std::vector<float> products(count * count);
  parallel_for((count + kRows - 1) / kRows, control, [&](std::size_t item, const Worker&) {
    vectorised<fill_rows>(rows.data(), count, rows.size() / count, item * kRows, products.data());
  });
  return products;
}

}  // namespace timesep::song
