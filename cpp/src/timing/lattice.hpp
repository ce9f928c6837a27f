#pragma once
#include <cstdint>
#include <span>
#include <vector>

namespace timesep {

/// One way to explain an event.
struct Choice {
  static constexpr std::int16_t kClutter = -1;
  static constexpr std::int16_t kEcho = -2;

  std::int32_t previous = -1;  ///< The event that it follows or echoes, or -1.
  std::int16_t source = kClutter;
  std::int16_t detail = 0;  ///< For the model's own use.
};

struct Decision {
  Choice choice;
  float confidence = 1.0F;  ///< Probability that `choice.previous` is right.
};

/// A choice with its posterior probability, for EM.
struct Expectation {
  std::int32_t event = 0;
  Choice choice;
  float probability = 0.0F;
};

/// Where the search puts what has become final, in the order of the events.
struct Outcome {
  std::vector<Decision> decisions;
  std::vector<Expectation> expectations;  ///< Filled only if `wants_expectations`.
  bool wants_expectations = false;
  std::int32_t decided = 0;  ///< Events so far, including those whose decisions have been taken away.

  void decide(const Choice& choice, float confidence) {
    decisions.emplace_back() = {choice, confidence};
    ++decided;
  }
};

/// The arcs between the survivors of each undecided event, and forward-backward over them.
class Lattice {
 public:
  struct Arc {
    std::uint32_t from;
    std::uint32_t to;
    std::uint32_t choice;
    float share;  ///< Of the forward probability of `to`.
  };

  [[nodiscard]] std::size_t steps() const { return steps_.size(); }
  [[nodiscard]] std::size_t arcs() const { return arcs_.size(); }

  /// Adds a choice to the step being built, and returns its number within that step.
  std::uint32_t add(const Choice& choice) {
    choices_.push_back(choice);
    return choices_.size() - 1 - (steps_.empty() ? 0 : steps_.back().choices_end);
  }
  void add(const Arc& arc) { arcs_.push_back(arc); }
  void end_step(std::size_t nodes_before, std::size_t nodes_after) {
    steps_.push_back({arcs_.size(), choices_.size(), nodes_before, nodes_after});
  }

  /// Decides the oldest `count` steps, given the log probabilities of the newest nodes. The path is the likeliest
  /// one, or else the one with the most expected right links and sources. Returns which newest nodes continue it.
  std::span<const std::uint8_t> decide(std::size_t count, std::span<const double> ranks, bool likeliest,
                                       Outcome& outcome);

 private:
  struct Step {
    std::size_t arcs_end;
    std::size_t choices_end;
    std::size_t nodes_before;
    std::size_t nodes_after;
  };

  [[nodiscard]] std::span<const Arc> arcs_of(std::size_t step) const;
  [[nodiscard]] std::size_t first_choice(std::size_t step) const { return step ? steps_[step - 1].choices_end : 0; }
  void sweep_back(std::span<const double> ranks, bool likeliest);
  void weigh_choices(std::size_t step);
  void forget(std::size_t count);

  std::vector<Step> steps_;
  std::vector<Arc> arcs_;
  std::vector<Choice> choices_;
  std::uint32_t root_ = 0;  ///< The node that the decided path has reached.

  // Scratch. By choice: its posterior, that of its link, and its worth. By node: posterior and worth of the way on.
  std::vector<float> posterior_, link_, worth_, mass_, mass_before_, value_, value_before_;
  std::vector<std::uint32_t> best_arc_;
  std::vector<std::uint8_t> reached_, reached_after_;
};

}  // namespace timesep
