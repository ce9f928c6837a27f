#include "timing/lattice.hpp"

#include <algorithm>
#include <limits>

#include "support/simd.hpp"

namespace timesep {
namespace {

constexpr float kNegligible = 1e-4F;
constexpr float kDeadEnd = -std::numeric_limits<float>::infinity();

}  // namespace

std::span<const Lattice::Arc> Lattice::arcs_of(std::size_t step) const {
  const std::size_t begin = step ? steps_[step - 1].arcs_end : 0;
  return std::span(arcs_).subspan(begin, steps_[step].arcs_end - begin);
}

void Lattice::weigh_choices(std::size_t step) {
  const std::size_t first = first_choice(step);
  const std::size_t end = steps_[step].choices_end;
  for (std::size_t c = first; c < end; ++c) {
    const float posterior = posterior_[c];
    if (!(posterior > kNegligible)) continue;
    const Choice likely = choices_[c];
#pragma omp simd
    for (std::size_t other = first; other < end; ++other) {
      link_[other] += posterior * static_cast<float>(choices_[other].previous == likely.previous);
      worth_[other] += posterior * static_cast<float>(choices_[other].source == likely.source);
    }
  }
  for (std::size_t c = first; c < end; ++c) worth_[c] += link_[c];
}

// Leaves in `best_arc_` the best way on from every node, with the newest step's nodes first.
void Lattice::sweep_back(std::span<const double> ranks, bool likeliest) {
  const double best = std::ranges::max(ranks);
  mass_.clear();
  value_.clear();
  float total = 0.0F;
  for (const double rank : ranks) {
    total += mass_.emplace_back(fast_exp(static_cast<float>(std::max(rank - best, -40.0))));
    value_.push_back(likeliest && rank < best ? -1.0F : 0.0F);
  }
  for (float& mass : mass_) mass /= total;
  posterior_.assign(choices_.size(), 0.0F);
  link_.assign(choices_.size(), 0.0F);
  worth_.assign(choices_.size(), 0.0F);
  best_arc_.clear();

  for (std::size_t step = steps_.size(); step-- > 0;) {
    const auto arcs = arcs_of(step);
    const std::size_t choices = first_choice(step);
    const std::size_t nodes = best_arc_.size();
    mass_before_.assign(steps_[step].nodes_before, 0.0F);
    for (const Arc& arc : arcs) {
      if (mass_[arc.to] < 1e-12F) continue;  // Also keeps subnormal numbers out.
      const float flow = mass_[arc.to] * arc.share;
      mass_before_[arc.from] += flow;
      posterior_[choices + arc.choice] += flow;
    }
    weigh_choices(step);
    value_before_.assign(steps_[step].nodes_before, kDeadEnd);
    best_arc_.resize(nodes + steps_[step].nodes_before);
    for (std::uint32_t a = 0; a < arcs.size(); ++a) {
      const float value = value_[arcs[a].to] + (likeliest ? 0.0F : worth_[choices + arcs[a].choice]);
      if (value > value_before_[arcs[a].from]) {
        value_before_[arcs[a].from] = value;
        best_arc_[nodes + arcs[a].from] = a;
      }
    }
    mass_.swap(mass_before_);
    value_.swap(value_before_);
  }
}

std::span<const std::uint8_t> Lattice::decide(std::size_t count, std::span<const double> ranks, bool likeliest,
                                              Outcome& outcome) {
  sweep_back(ranks, likeliest);
  std::size_t nodes = best_arc_.size();
  for (std::size_t step = 0; step < count; ++step) {
    nodes -= steps_[step].nodes_before;
    const Arc& arc = arcs_of(step)[best_arc_[nodes + root_]];
    root_ = arc.to;
    for (std::size_t c = first_choice(step); outcome.wants_expectations && c < steps_[step].choices_end; ++c) {
      if (posterior_[c] > kNegligible) outcome.expectations.push_back({outcome.decided, choices_[c], posterior_[c]});
    }
    const std::size_t chosen = first_choice(step) + arc.choice;
    outcome.decide(choices_[chosen], std::min(link_[chosen], 1.0F));
  }

  reached_.assign(steps_[count - 1].nodes_after, 0);
  reached_[root_] = 1;
  for (std::size_t step = count; step < steps_.size(); ++step) {
    reached_after_.assign(steps_[step].nodes_after, 0);
    for (const Arc& arc : arcs_of(step)) reached_after_[arc.to] |= reached_[arc.from];
    reached_.swap(reached_after_);
  }
  forget(count);
  return reached_;
}

void Lattice::forget(std::size_t count) {
  const Step last = steps_[count - 1];
  arcs_.erase(arcs_.begin(), arcs_.begin() + last.arcs_end);
  choices_.erase(choices_.begin(), choices_.begin() + last.choices_end);
  steps_.erase(steps_.begin(), steps_.begin() + count);
  for (Step& step : steps_) {
    step.arcs_end -= last.arcs_end;
    step.choices_end -= last.choices_end;
  }
  if (steps_.empty()) root_ = 0;  // The search then keeps the decided survivor alone.
}

}  // namespace timesep
