// The clutter that paths must beat: its rate, and its density along each axis.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "timing/paths.hpp"

namespace timesep {
namespace {

using namespace paths;

constexpr int kCells = 64;       // Of a density.
constexpr int kCompanyBins = 5;  // The last begins at half a mean gap.

// The density of clutter along one axis, in one stretch of time.
class Density {
 public:
  explicit Density(const Axis& axis) : axis_(axis) {
    const double width = std::max(kBlur * axis.scatter / axis.range, kLeastBlur) * kCells;
    double sum = 0.0;
    for (int k = 0; k < kCells; ++k) {
      kernel_[k] = std::exp(-0.5 * std::pow((axis.turn > 0.0 ? std::min(k, kCells - k) : k) / width, 2));
      sum += axis.turn > 0.0 || k == 0 ? kernel_[k] : 2.0 * kernel_[k];
    }
    for (double& weight : kernel_) weight /= sum;
  }

  void add(float value) {
    if (std::isnan(value)) return;
    count_ += 1.0;
    const int at = cell(value);
    for (int k = 0; k < kCells; ++k) cells_[k] += kernel_[std::abs(k - at)];
  }

  // `own` is whether the value has been added, and so must be left out.
  [[nodiscard]] float log_at(float value, bool own) const {
    if (std::isnan(value)) return 0.0F;
    const double near = std::max(cells_[cell(value)] - (own ? kernel_[0] : 0.0), 0.0);
    return fast_log(
        static_cast<float>((near * kCells + kFlatPrior) / ((count_ - (own ? 1.0 : 0.0) + kFlatPrior) * axis_.range)));
  }

 private:
  [[nodiscard]] int cell(float value) const {
    return static_cast<int>(std::clamp((value - axis_.low) / axis_.range * kCells, 0.0, kCells - 1.0));
  }

  const Axis& axis_;
  std::array<double, kCells> kernel_;
  std::array<double, kCells> cells_ = {};
  double count_ = 0.0;
};

// How much more often than by chance clutter comes close to other clutter, as the many returns of one ping do. A
// source's events come at any time, so one that comes alone is the likelier to be a source's.
class Company {
 public:
  // The gaps to either side of each piece of clutter, in mean gaps.
  explicit Company(std::span<const std::array<double, 2>> gaps) {
    std::array<double, kCompanyBins> found = {};
    std::array<double, kCompanyBins> expected = {};
    for (const auto& [before, after] : gaps) {
      found[bin(std::min(before, after))] += 1.0;
      double nearer = 0.0;
      for (int k = 0; k < kCompanyBins; ++k) {
        const double within = std::min(after, 2.0 * edge(k));
        expected[k] += within - std::exchange(nearer, within);
      }
    }
    double gain = 0.0;
    for (int k = 0; k < kCompanyBins; ++k) {
      log_ratios_[k] = std::log((found[k] + kCompanyPrior) / (expected[k] + kCompanyPrior));
      gain += found[k] * log_ratios_[k] - expected[k] * std::expm1(log_ratios_[k]);
    }
    if (gain < kCompanyCost) log_ratios_ = {};
  }

  [[nodiscard]] double log_ratio(const std::array<double, 2>& gaps) const {
    return log_ratios_[bin(std::ranges::min(gaps))];
  }

 private:
  static double edge(int bin) { return bin + 1 < kCompanyBins ? std::ldexp(kClosestCompany, 2 * bin) : INFINITY; }
  static int bin(double nearest) {
    int k = 0;
    while (k + 1 < kCompanyBins && nearest >= edge(k)) ++k;
    return k;
  }

  std::array<double, kCompanyBins> log_ratios_;
};

}  // namespace

// Bursts to either side of a piece, on the emptier side, whatever their labels: no path can thin out the clutter that
// it runs through. This is the smallest-of estimate of a constant false alarm rate detector.
double PathModel::flank_intensity(std::int32_t index) const {
  const Piece& piece = pieces[index];
  const double reach = kFlankTime * moment;
  const std::int32_t low = std::max(index - kLocal, 0);
  const std::int32_t high = std::min<std::int32_t>(index + kLocal, std::ssize(pieces) - 1);
  const double from = low > 0 ? std::max(piece.start - reach, pieces[low].start) : piece.start - reach;
  const double to =
      high + 1 < std::ssize(pieces) ? std::min(piece.start + reach, pieces[high].start) : piece.start + reach;
  std::array<double, 4> counts = {};  // On each side, and on each diagonal, one of which a moving source fills.
  auto other = std::ranges::lower_bound(pieces.begin() + low, pieces.begin() + index, from, {}, &Piece::start);
  for (; other <= pieces.begin() + high && other->start <= to; ++other) {
    if (other->train >= 0) continue;
    const auto offset = [&](std::size_t a) {
      return wrap(value(other->first_fix, a).value - value(piece.first_fix, a).value,
                  static_cast<float>(axes[a].turn)) /
             axes[a].scatter;
    };
    std::size_t a = 0;
    while (a < axes.size() && std::abs(offset(a)) < kFlankOuter) ++a;
    if (a < axes.size() || std::abs(offset(0)) < kFlankInner) continue;
    counts[offset(0) > 0.0] += 1.0;
    counts[2 + ((offset(0) > 0.0) == (other->start > piece.start))] += 1.0;
  }
  double volume = (to - from + gap) * (kFlankOuter - kFlankInner) / (2.0 * kFlankOuter);
  for (const Axis& axis : axes) volume *= 2.0 * kFlankOuter * axis.scatter;
  return kFlankShare * std::max(std::ranges::min(counts) - 0.5, 0.0) / volume;
}

// Clutter with a direction is spread smoothly in time and along each axis, but for the company that it keeps.
void PathModel::maximise_clutter(Sources sources, double share) {
  if (axes.empty()) return;
  std::vector<bool> loose(pieces.size());
  for (std::size_t k = 0; k < pieces.size(); ++k) loose[k] = pieces[k].train < 0;
  for (const auto& source : sources) {
    for (const std::int32_t piece : source) loose[piece] = false;
  }
  std::vector<std::int32_t> clutter;
  for (std::int32_t k = 0; k < std::ssize(pieces); ++k) {
    if (loose[k]) clutter.push_back(k);
  }

  std::array<double, Piece::kSizes> sizes = kSizePrior;
  for (const std::int32_t piece : clutter) sizes[pieces[piece].size()] += 1.0;
  const double all = std::reduce(sizes.begin(), sizes.end());

  // At a piece that comes after so many of the clutter.
  const auto rate_at = [&](std::int32_t piece, std::size_t passed) {
    const std::size_t low = passed - std::min(passed, kNeighbours);
    const std::size_t high = std::min(passed + kNeighbours, clutter.size());
    const double from = low > 0 ? pieces[clutter[low]].start : pieces.front().start;
    const double to = high < clutter.size() ? pieces[clutter[high]].start : pieces.front().start + span;
    return static_cast<double>(high - low + (loose[piece] ? 0 : 1)) / (to - from + gap);
  };
  const auto gaps_at = [&](std::int32_t piece, std::size_t passed) {
    const std::size_t next = passed + (loose[piece] ? 1 : 0);
    const double time = pieces[piece].start;
    const double before = time - (passed > 0 ? pieces[clutter[passed - 1]].start : pieces.front().start);
    const double after = (next < clutter.size() ? pieces[clutter[next]].start : pieces.back().start) - time;
    const double rate = rate_at(piece, passed);
    return std::array{rate * before, rate * after};
  };

  const std::size_t blocks = std::max<std::size_t>(clutter.size() / kBlock, 1);
  std::int32_t piece = 0;
  std::size_t passed = 0;
  for (std::size_t block = 0; block < blocks; ++block) {
    const std::size_t end = (block + 1) * clutter.size() / blocks;
    std::vector<Density> densities(axes.begin(), axes.end());
    std::vector<std::array<double, 2>> gaps;
    for (std::size_t k = passed; k < end; ++k) {
      for (std::size_t a = 0; a < axes.size(); ++a) densities[a].add(value(pieces[clutter[k]].first_fix, a).value);
      gaps.push_back(gaps_at(clutter[k], k));
    }
    const Company company(gaps);
    for (; piece < (block + 1 < blocks ? clutter[end] : std::ssize(pieces)); passed += loose[piece++] ? 1 : 0) {
      Piece& one = pieces[piece];
      for (std::int32_t fix = one.first_fix; fix < one.first_fix + one.fixes; ++fix) {
        fixes[fix].log_clutter = 0.0F;
        for (std::size_t a = 0; a < axes.size(); ++a) {
          fixes[fix].log_clutter += densities[a].log_at(value(fix, a).value, loose[piece]);
        }
      }
      if (one.train >= 0) continue;
      const double least = flank_intensity(piece) * std::exp(-fixes[one.first_fix].log_clutter);
      const double rate = std::max(share * rate_at(piece, passed), least) * sizes[one.size()] / all;
      one.log_clutter = static_cast<float>(std::log(rate) + company.log_ratio(gaps_at(piece, passed)));
    }
  }
}

}  // namespace timesep
