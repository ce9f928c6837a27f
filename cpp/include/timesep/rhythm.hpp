#pragma once
// Sums over pairs of events, by the interval between them and by time: the δτ-histogram, the difference histograms,
// the complex autocorrelation and the PRI map of Young, "Timing based source separation", chapter 3.
#include <complex>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "timesep/control.hpp"

namespace timesep {

inline constexpr std::size_t kMostMapRows = 1'000'000;
inline constexpr std::size_t kMostMapCells = 20'000'000;

/// The origin from which a pair's phase is measured. The phase is (later time - origin) / interval, in turns.
enum class Phase {
  none,   ///< Pairs are only counted.
  fixed,  ///< The origin is time 0, as in equation 3.3.3.
  /// Each row has its own origin, which moves to the later event of a pair that continues a chain: one that starts at
  /// the origin or where the row's previous pair ended, or ends n >= 2 intervals, to within n half widths, after the
  /// origin. A jittered train then adds up along the real axis.
  restarted,
};

/// One row of a map: the pairs whose gap lies in [interval - width / 2, interval + width / 2).
struct MapRow {
  double interval = 1.0;
  double width = 0.1;
  std::int64_t reach = 0;  ///< A cell sums its own time slice and this many on either side.
};

struct MapOptions {
  Phase phase = Phase::restarted;
  /// Slice c holds the pairs whose later event lies in [start + c step, start + (c + 1) step).
  /// The default, one endless slice, gives a histogram or an autocorrelation.
  double start = std::numeric_limits<double>::lowest();
  double step = std::numeric_limits<double>::infinity();
  std::size_t columns = 1;
  /// Only pairs this many places apart count: 1 to c for CDIF's level c, and c to c for SDIF's.
  std::size_t first_level = 1;
  std::size_t last_level = std::numeric_limits<std::size_t>::max();
};

/// Cells, row after row.
struct PairSums {
  std::vector<std::int64_t> pairs;          ///< Number of pairs.
  std::vector<std::complex<float>> values;  ///< Sum of exp(2πi phase), to 3e-6 a pair. Empty for Phase::none.
};

/// Throws std::invalid_argument, with the size that would fit, if the grid is too large to hold.
void check_map_size(double rows, double columns);

/// Sums the pairs of `times` in each cell. Time grows with the number of cells, and of pairs within the rows' range.
/// Throws std::invalid_argument unless `times` is finite and sorted, and both edges of the rows ascend.
[[nodiscard]] PairSums sum_pairs(std::span<const double> times, std::span<const MapRow> rows,
                                 const MapOptions& options = {}, const Control& control = {});

struct SequenceOptions {
  double interval = 1.0;
  double tolerance = 0.1;  ///< How far an event may lie from where it is due. After n - 1 misses, √n times as far.
  int most_missed = 3;     ///< Most events in a row that a train may lack.
};

/// The sequence search of the classic deinterleavers: links each event to the nearest one that comes an interval later,
/// and keeps the runs of links that chance does not explain. Of runs that overlap in time, only the best is kept.
/// Returns ascending indices into `times`, which must be finite and sorted. O(n log n).
[[nodiscard]] std::vector<std::int64_t> find_sequence(std::span<const double> times, const SequenceOptions& options,
                                                      const Control& control = {});

}  // namespace timesep
