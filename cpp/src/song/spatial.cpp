#include "song/spatial.hpp"

#include <algorithm>

namespace timesep::song {

Spatial::Spatial(const Shape& shape, std::size_t count, Aperture aperture)
    : count_(count),
      n_(shape.channels),
      bins_(shape.bins),
      tie_(bins_, aperture),
      matrices_(count * n_ * n_ * bins_),
      sums_(matrices_.size()) {
  for (std::size_t row = 0; row < count * n_; ++row) {
    std::fill_n(&matrices_[(row * n_ + row % n_) * bins_], bins_, 1.0F / static_cast<float>(n_));
  }
}

void Spatial::update(int rounds, const Control& control) {
  std::vector<float> cells(count_ * bins_);
  for (std::size_t k = 0; k < count_; ++k) {
    for (std::size_t m = 0; m < n_; ++m) {
      for (std::size_t f = 0; f < bins_; ++f) cells[k * bins_ + f] += sums_[index(k, m * n_ + m, 0) + f];
    }
  }
  parallel_for(n_ * n_, control, [&](std::size_t element, const Worker&) {
    const std::size_t i = element / n_, j = element % n_;
    if (j > i) return;
    std::vector<Parameter> singers;
    for (std::size_t k = 0; k < count_; ++k) {
      const std::size_t re = index(k, element, 0), im = index(k, j * n_ + i, 0);
      singers.push_back({&matrices_[re], i == j ? nullptr : &matrices_[im], &sums_[re], &sums_[im], &cells[k * bins_]});
    }
    for (int round = 0; round < rounds; ++round) tie_.update(singers);
  });
}

}  // namespace timesep::song
