#include "timing/decoder.hpp"

#include <numeric>
#include <tuple>

#include "timing/echoes.hpp"
#include "timing/emitters.hpp"

namespace timesep {
namespace {

constexpr std::size_t kPinnedPatience = 8;  // Times as long for which labels stay open, as a later pin may settle them.

template <class Model>
class DecoderFor final : public Decoder {
 public:
  DecoderFor(const Parameters& parameters, const Pruning& pruning, Scene& scene)
      : scene_(scene),
        extent_(extent_of(parameters)),
        model_(parameters, scene, extent_),
        search_(model_, pruning, outcome),
        sum_(pruning.sum) {}

  void run(std::size_t wanted, double complete, const std::function<void()>& check) override {
    const auto times = scene_.times();
    std::size_t checked = search_.work();
    for (std::size_t event = search_.events(); event < times.size() && std::cmp_less(outcome.decided, wanted);
         ++event) {
      if (event + extent_.reach >= times.size() && !(complete - times[event] > extent_.horizon)) return;
      search_.step(check);
      if (search_.undecided() > 0) decide_old(times, event);
      if (search_.work() - checked > 20'000) {
        checked = search_.work();
        check();
      }
    }
  }

  [[nodiscard]] double evidence() const override { return search_.evidence(); }

 private:
  void decide_old(std::span<const double> times, std::size_t event) {
    const std::size_t open = search_.undecided();
    const std::size_t patience = scene_.pinned() ? kPinnedPatience : 1;
    const std::size_t lag = patience * extent_.lag;
    const double horizon = static_cast<double>(patience) * extent_.horizon;
    if (event + 1 == times.size() || (sum_ && times[event + 1] - times[event] > extent_.horizon)) {
      search_.decide(open);
    } else if (sum_ && (open >= kOpenLags * lag || times[event + 1] - times[event + 1 - open] > kOpenLags * horizon)) {
      std::size_t count = open > lag ? open - lag : 0;
      while (times[event + 1] - times[event + 1 - open + count] > horizon) ++count;
      search_.decide(count);
    }
  }

  Scene& scene_;
  Extent extent_;
  Model model_;
  Search<Model> search_;
  bool sum_;
};

// The drifting model is only close to how animals behave, so its posteriors are too sure, and the more so in a crowd.
// This was measured on 2 to 10 overlaid sperm whales.
constexpr double kDoubtPerTrain = 0.13;

float temper(float probability, float power) {
  const float log_odds = fast_log(probability) - fast_log(1.0F - probability + 1e-5F);
  return log_odds > 0.0F ? 1.0F / (1.0F + fast_exp(-power * log_odds)) : probability;
}

bool alike(const Renewal& a, const Renewal& b) { return std::abs(a.mean() - b.mean()) < a.std() + b.std(); }

}  // namespace

Extent extent_of(const Parameters& parameters) {
  if (parameters.gated) return {4.0 * kPulseBlock * parameters.clutter.gap, kPulseBlock, kPulseBlock};
  Extent extent = extent_of(parameters.sources(), parameters);
  for (const Drifting& drifting : parameters.classes()) {
    const Extent own = extent_of(drifting);
    extent = {std::max(extent.horizon, own.horizon), own.reach, std::max(extent.lag, own.lag)};
  }
  return extent;
}

// Each kind of model alone, and without features, is the same search with less to carry.
std::unique_ptr<Decoder> Decoder::make(const Parameters& parameters, const Pruning& pruning, Scene& scene) {
  const auto with = [&]<class Model> {
    return std::unique_ptr<Decoder>(new DecoderFor<Model>(parameters, pruning, scene));
  };
  if (parameters.gated) return gated_decoder(parameters, scene);
  const bool features = scene.pinned() || std::ranges::any_of(parameters.features, &Feature::telling);
  if (parameters.echo_jitter > 0.0) return with.operator()<EchoingModel>();
  if (parameters.classes().empty()) {
    return features ? with.operator()<SteadyModel<FeatureStates>>() : with.operator()<SteadyModel<NoFeatures>>();
  }
  if (!parameters.sources().empty()) return with.operator()<MixedModel>();
  return features ? with.operator()<DriftingModel<FeatureStates>>() : with.operator()<DriftingModel<NoFeatures>>();
}

double trains_at_once(const Parameters& parameters) {
  if (parameters.classes().empty() || parameters.gated) return 0.0;
  const Clutter& clutter = parameters.clutter;
  const double in_trains =
      1.0 - std::min(std::reduce(clutter.bursts.begin(), clutter.bursts.end(), clutter.rate * clutter.gap), 1.0);
  return std::max(in_trains * std::ranges::min(parameters.classes(), {}, &Drifting::period).period / clutter.gap, 1.0);
}

Pieces::Pieces(const Parameters& parameters, const Pruning& pruning)
    : lead((parameters.classes().empty() ? 2 : 1) * extent_of(parameters).lag) {
  const std::size_t drifting = parameters.screened ? 1024 : 2048;  // So that threads share a recording's window.
  length = pruning.sum ? std::max<std::size_t>(parameters.classes().empty() ? 8192 : drifting, 16 * lead)
                       : std::numeric_limits<std::int32_t>::max();
}

void Stitcher::use(const Parameters& parameters) {
  const std::vector<Emitter> before = std::exchange(emitters_, {});
  power_ = static_cast<float>(1.0 / (1.0 + kDoubtPerTrain * std::min(trains_at_once(parameters), 10.0)));
  echoes_ = echoes_ || parameters.echo_jitter > 0.0 || parameters.gated;
  for (const Source& source : parameters.sources()) {
    emitters_.push_back({Renewal(source, parameters.step, parameters.plain()), source.echo_of, source.echo_lag});
    echoes_ = echoes_ || source.echo_of >= 0;
  }
  names_.resize(emitters_.size());
  const auto same = [](const Emitter& a, const Emitter& b) {
    return a.echo_of == b.echo_of && alike(a.renewal, b.renewal);
  };
  if (!std::ranges::equal(before, emitters_, same)) {
    for (Recent& recent : recent_) recent.source = -1;
    return;
  }
  for (std::size_t k = 0; k < before.size(); ++k) {
    std::tie(emitters_[k].train, emitters_[k].event, emitters_[k].heard, emitters_[k].owner) =
        std::tie(before[k].train, before[k].event, before[k].heard, before[k].owner);
  }
}

void Stitcher::begin_piece(std::size_t first) {
  first_ = first;
  seam_ = event_;
  std::iota(names_.begin(), names_.end(), 0);
}

// A new piece cannot tell sources of one rhythm apart, so they keep the names that they had.
void Stitcher::name(const Choice& choice, const Recent& previous) {
  if (previous.source >= 0 && first_ + choice.previous < seam_ &&
      alike(emitters_[previous.source].renewal, emitters_[choice.source].renewal)) {
    std::swap(*std::ranges::find(names_, previous.source), names_[choice.source]);
  }
}

void Stitcher::order_reflection(const Choice& choice, double now) {
  const Emitter& echo = emitters_[names_[choice.source]];
  if (echo.echo_of < 0 || echo.echo_lag == 0.0 || emitters_[echo.echo_of].event < 0) return;
  const double lag = now - emitters_[echo.echo_of].heard;
  const double reversed = std::abs(lag + echo.echo_lag - echo.renewal.mean());
  if (reversed < std::min(std::abs(lag - echo.echo_lag), 5.0 * echo.renewal.std())) {
    std::swap(names_[choice.source], *std::ranges::find(names_, echo.echo_of));
  }
}

std::int64_t Stitcher::extend(Emitter& emitter, double now, Recent& previous) {
  if (emitter.echo_of >= 0) return -1;
  const double longest = std::max(emitter.renewal.timeout(), IntervalFilter::kMostBeats * emitter.renewal.mean());
  if (emitter.train < 0 && previous.source < 0 && previous.train >= 0) {
    emitter.train = std::exchange(previous.train, -1);  // The train goes on from before `use`.
  } else if (emitter.train < 0 || now - emitter.heard > longest) {
    emitter.train = train_count_++;
  }
  emitter.event = static_cast<std::int64_t>(event_);
  emitter.heard = now;
  return emitter.train;
}

void Stitcher::add(std::span<const Decision> decisions, std::span<const double> times, Labelling& labelling,
                   std::span<const std::int32_t> fixed) {
  recent_.resize(std::min(kMemory, event_ + decisions.size()));
  for (std::size_t k = 0; k < decisions.size(); ++k, ++event_) {
    const Choice& choice = decisions[k].choice;
    const bool linked = choice.previous >= 0 && event_ - first_ - choice.previous < kMemory;
    Recent none;
    Recent& previous = linked ? recent_[(first_ + choice.previous) % kMemory] : none;
    Recent own;
    std::int64_t origin = choice.source == Choice::kEcho ? first_ + choice.previous : -1;
    const bool drifts = choice.source == std::ssize(emitters_);
    const std::int32_t pin = fixed.empty() ? kFree : fixed[event_ - first_];
    // The search of a new piece has not seen the earlier pins of a train, so that may have to end here.
    const auto pass_on = [pin](std::int32_t owner, std::int64_t& train) {
      if (pin >= 0 && owner >= 0 && pin != owner) train = -1;
      return pin >= 0 ? pin : owner;
    };
    own.owner = pass_on(previous.owner, previous.train);
    if (drifts) {
      own.train = previous.train >= 0 ? std::exchange(previous.train, -1) : train_count_++;
    } else if (choice.source >= 0) {
      const double now = times[event_ - first_];
      name(choice, previous);
      order_reflection(choice, now);
      own.source = names_[choice.source];
      emitters_[own.source].owner = pass_on(emitters_[own.source].owner, emitters_[own.source].train);
      own.train = extend(emitters_[own.source], now, previous);
      if (own.train < 0) {
        const Emitter& direct = emitters_[emitters_[own.source].echo_of];
        if (now - direct.heard < direct.renewal.mean() && pin < 0) origin = direct.event;
      }
    }
    recent_[event_ % kMemory] = own;
    labelling.sources.push_back(own.train < 0 ? -1 : drifts ? choice.source : own.source);
    labelling.trains.push_back(own.train);
    labelling.confidence.push_back(power_ < 1.0F ? temper(decisions[k].confidence, power_) : decisions[k].confidence);
    if (echoes_) {
      labelling.echo_of.resize(labelling.trains.size(), -1);
      labelling.echo_of.back() = origin;
    }
  }
}

}  // namespace timesep
