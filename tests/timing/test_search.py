"""The one search, against references too simple to be wrong."""

import math
import shutil
import subprocess
from functools import cache
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import timesep
from timesep import Source, _core, simulate
from timesep.testing import mixtures
from timesep.timing import Search

NONE = np.empty(0)
EVERY_PATH = _core.Pruning(margin=200, cap=100_000, merge=False)
# The odd factor keeps gaps off the exact midpoints between beats, where rounding decides.
few_times = st.lists(st.floats(0.05, 1.2), min_size=1, max_size=7).map(lambda gaps: np.cumsum(gaps) * 1.000137)
few_sources = st.lists(st.tuples(st.floats(0.8, 2.0), st.floats(0.1, 0.2)), min_size=1, max_size=3)


def fit(times, parameters, pruning, iterations=0, hard=False):
    return _core.fit(
        times, NONE, NONE, [parameters], pruning, iterations=iterations, tolerance=1e-6, hard=hard, threads=1
    )[0]


def steady(sources, miss=0.1, clutter=0.05, plain=False):
    sources = [_core.SteadySource(mean=mean, std=std, miss=miss) for mean, std in sources]
    return _core.Parameters(model=_core.Steady(sources=sources, plain=plain), clutter=_core.Clutter(rate=clutter))


def plain_score(times, labels, sources):
    gaps = [np.diff(times[np.array(labels) == k]) for k in range(len(sources))]
    return sum(
        -0.5 * ((gap - m) / s) ** 2 - math.log(s * math.sqrt(2 * math.pi))
        for g, (m, s) in zip(gaps, sources, strict=True)
        for gap in g
    )


def full_score(times, labels, sources, miss=0.1, clutter=0.05):
    """The likelihood of the manual's page on the method."""

    def survival(gap, mean, std):
        n = max(round(gap / mean), 1)
        tail = special.ndtr((n * mean - gap) / (std * math.sqrt(n)))
        return max(miss ** (n - 1) * (miss + (1 - miss) * tail), 1e-4 / (1 + gap / (30 * mean)))

    def density(gap, mean, std):
        if gap < mean - 8 * std:
            return 1e-300
        n = max(round(gap / mean), 1)
        beat = (
            (1 - miss)
            * miss ** (n - 1)
            * math.exp(-0.5 * (gap - n * mean) ** 2 / n / std**2)
            / (std * math.sqrt(2 * math.pi * n))
        )
        return max(beat, 1e-4 * 30 * mean / (30 * mean + gap) ** 2 * (gap > 1.5 * mean), 1e-300)

    span = times[-1] - times[0]
    score = labels.count(-1) * math.log(clutter) - clutter * span
    for k, (mean, std) in enumerate(sources):
        own = times[np.array(labels) == k]
        if not len(own):
            score += math.log(survival(span, mean, std) * max(1 - span * (1 - miss) / mean, 0.1))
            continue
        score += math.log(
            survival(own[0] - times[0], mean, std) * (1 - miss) / mean * survival(times[-1] - own[-1], mean, std)
        )
        score += sum(math.log(density(gap, mean, std)) for gap in np.diff(own))
    return score


@given(few_times, few_sources)
def test_published_exact_search_equals_brute_force(times, sources):
    best = max(plain_score(times, labels, sources) for labels in product(range(len(sources)), repeat=len(times)))
    parameters = steady(sources, plain=True)
    found = fit(times, parameters, Search("exact", published=True).pruning(parameters))
    assert found.history[0] == pytest.approx(best, abs=1e-9)
    assert plain_score(times, found.labelling.sources, sources) == pytest.approx(best, abs=1e-9)


@given(few_times.map(lambda times: times[:6]), few_sources.map(lambda sources: sources[:2]))
def test_best_path_evidence_and_confidence_equal_brute_force(times, sources):
    labellings = [list(labels) for labels in product(range(-1, len(sources)), repeat=len(times))]
    scores = np.array([full_score(times, labels, sources) for labels in labellings])
    parameters = steady(sources)
    best = fit(times, parameters, Search("exact").pruning(parameters))
    assert best.history[0] == pytest.approx(scores.max(), abs=0.01)  # The survival function is tabulated.

    summed = fit(times, parameters, _core.Pruning(margin=200, cap=100_000))
    assert summed.history[0] == pytest.approx(special.logsumexp(scores), abs=0.01)
    agrees = [timesep.metrics.right_links(labels, summed.labelling.sources) for labels in labellings]
    assert summed.labelling.confidence == pytest.approx(special.softmax(scores) @ agrees, abs=0.01)


def log_student(error, scale):
    """Student's t with four degrees of freedom."""
    return math.log(0.375 / scale) - 2.5 * math.log1p((error / scale) ** 2 / 4)


def train_score(gaps, drifting):
    """The log density of a drifting train's intervals, and of its ending after them."""
    usual, gain = drifting.scale**2, drifting.gain
    if gaps[0] >= max(3, math.exp(3 * drifting.spread)) * drifting.period:
        return -math.inf
    predicted = mean = latest = math.log(gaps[0])
    variance, regular = min(2 * usual, 0.2**2), 0
    score = log_student(predicted - math.log(drifting.period), drifting.spread) - math.log(gaps[0])
    habits = [drifting.habits[k] for k in (0, 1, 1, 2, 2, 2)]
    for count, gap in enumerate(gaps[1:], 2):
        odds, ratio = habits[regular], gap / math.exp(predicted)
        if ratio >= 7.3:
            return -math.inf
        n = max(round(ratio + 0.05), 1)
        error, stretch = math.log(ratio / n), sum((1 + gain * k) ** 2 for k in range(n)) / n**2
        skip = odds.skip * (1 - drifting.again) * drifting.again ** (n - 2)
        chance = skip if n > 1 else 1 - odds.skip - odds.pause - odds.end
        beat = chance * math.exp(log_student(error, math.sqrt(variance * stretch))) / gap
        pause = odds.pause * ratio / 2 / (1 + ratio**2 / 4) ** 2 / math.exp(predicted)
        score += math.log(beat + pause)
        if pause > beat:
            variance, regular = 2 * max(variance, usual), 0
        else:
            surprise = error**2 / (variance * stretch)
            weight = 5 / (4 + surprise)
            believed = error * min(1, 4 * weight)
            interval = predicted + believed
            mean += (interval - mean) / count
            predicted = mean + gain * (interval - mean) + drifting.momentum * (interval - latest)
            predicted += drifting.jump * (error - believed)
            variance = (variance * (1 + 0.8 / count * (weight * surprise - 1))) ** 0.92 * usual**0.08
            latest, regular = interval, 0 if n > 1 else regular + 1
        variance = min(variance, 0.2**2)
    return score + math.log(habits[regular].end)


def partitions(events):
    """Every way to split `events` into groups."""
    if not events:
        yield []
        return
    for groups in partitions(events[1:]):
        yield [events[:1], *groups]
        for k, group in enumerate(groups):
            yield [events[:1] + group, *groups[:k], *groups[k + 1 :]]


def drifting_evidence(times, drifting, clutter):
    """The sum over all labellings, in which a group of one event is clutter."""

    @cache
    def score(group):
        if len(group) == 1:
            return math.log(clutter)
        opening = 0.5 / drifting.period * (group[0] - times[0] < 2 * drifting.period)
        return math.log(drifting.birth + opening) + train_score(np.diff(group), drifting)

    expected = (clutter + drifting.birth) * (times[-1] - times[0]) + 1
    return special.logsumexp([sum(map(score, groups)) for groups in partitions(tuple(times))]) - expected


drifting_classes = st.builds(
    _core.Drifting,
    period=st.floats(0.5, 1.5),
    spread=st.floats(0.2, 0.8),
    scale=st.floats(0.02, 0.15),
    gain=st.floats(0, 1),
    momentum=st.floats(-0.3, 0.3),
    jump=st.floats(0, 1),
    birth=st.floats(0.001, 0.3),
    again=st.floats(0.1, 0.6),
)
beats = st.tuples(st.sampled_from([1, 1, 1, 2, 3]), st.floats(-0.1, 0.1)).map(sum)
few_clicks = st.lists(beats | st.floats(0.05, 1.2), min_size=2, max_size=6).map(lambda gaps: np.cumsum(gaps) * 1.000137)


@settings(max_examples=100)
@given(few_clicks, drifting_classes, st.sampled_from([1e-5, 0.02, 0.3]), st.booleans())
def test_evidence_for_drifting_trains_equals_brute_force(times, drifting, clutter, mixed):
    # A track drops the links that are worth far less than their events would fetch elsewhere. At this price, that is
    # as clutter alone.
    drifting = drifting.replace(price=-30)
    model = _core.Mixed(classes=[drifting]) if mixed else drifting
    found = fit(times, _core.Parameters(model=model, clutter=_core.Clutter(rate=clutter)), EVERY_PATH)
    assert found.history[0] == pytest.approx(drifting_evidence(times, drifting, clutter), abs=0.01)


@given(few_clicks, drifting_classes)
def test_merging_drifting_trains_by_their_last_two_events_changes_little(times, drifting):
    parameters = _core.Parameters(model=drifting, clutter=_core.Clutter(rate=0.05))
    found = fit(times, parameters, EVERY_PATH.replace(merge=True))
    assert found.history[0] == pytest.approx(drifting_evidence(times, drifting, 0.05), abs=0.5)


def echo_score(lags, echoes, jitter):
    """The log density of the lag of each click's echo, which is None if it has none."""
    score, last, since = 0.0, None, 0
    for lag in lags:
        since += 1
        chance = echoes.onset if last is None else echoes.share
        if lag is None:
            score += math.log(1 - chance)
            continue
        centre, scale, reach = (echoes.lag, echoes.spread, 4) if last is None else (last, jitter * math.sqrt(since), 12)
        if abs(lag - centre) > reach * scale:
            return -math.inf
        score += math.log(chance) + log_student(lag - centre, scale)
        last, since = lag, 0
    return score


def echo_scores(times, source, echoes, jitter):
    """The score of each labelling, in which an event is a click (0), clutter (-1) or the echo of a click (-2)."""
    for labels in product((0, -1, -2), repeat=len(times)):
        clicks, heard = (times[np.array(labels) == label] for label in (0, -2))
        for origins in combinations(clicks, len(heard)):
            lags = {click: echo - click for click, echo in zip(origins, heard, strict=True)}
            if (score := echo_score([lags.get(click) for click in clicks], echoes, jitter)) > -math.inf:
                yield score + full_score(times, list(labels), [source])


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.sampled_from([0.3, 1.3]), st.floats(0.05, 0.6), st.floats(0.3, 0.95))
def test_evidence_for_echoes_equals_brute_force(seed, lag, onset, share):
    rng = np.random.default_rng(seed)
    clicks = np.cumsum(rng.normal(1, 0.03, 4))
    heard = np.r_[clicks, clicks + rng.normal(lag, 0.01, 4), rng.uniform(1, 4)]
    times = np.sort(rng.choice(heard, 6, replace=False))
    echoes = _core.Echoes(lag=lag, spread=0.02, onset=onset, share=share)
    found = fit(times, steady([(1.0, 0.03)]).replace(echo_jitter=0.008, echoes=echoes), EVERY_PATH)
    expected = special.logsumexp(list(echo_scores(times, (1.0, 0.03), echoes, 0.008)))
    assert found.history[0] == pytest.approx(expected, abs=0.02)


@given(mixtures(min_events=5, max_events=25, max_drift=0), few_sources)
def test_wide_beam_equals_exact_search(mixture, sources):
    parameters = steady(sources)
    exact = fit(mixture.times, parameters, Search("exact").pruning(parameters))
    wide = fit(mixture.times, parameters, _core.Pruning(margin=40, cap=2000, sum=False))
    assert wide.history[0] == pytest.approx(exact.history[0], abs=1e-6)


@pytest.fixture(scope="module")
def number_keys(tmp_path_factory):
    if not shutil.which("c++"):
        pytest.skip("it needs a compiler")
    here, program = Path(__file__).parent, tmp_path_factory.mktemp("table") / "number_keys"
    subprocess.run(
        ["c++", "-std=c++20", f"-I{here.parents[1]}/cpp/src", here / "number_keys.cpp", "-o", program], check=True
    )
    return program


@given(rounds=st.lists(st.lists(st.integers(0, 2**64 - 1) | st.integers(0, 9).map(lambda k: k << 20), max_size=40)))
def test_survivor_table_agrees_with_a_plain_map(number_keys, rounds):
    expected = []
    for keys in rounds:
        numbers = {}
        expected += [numbers.setdefault(key, len(numbers)) for key in keys]
    text = " ".join(str(value) for keys in rounds for value in (len(keys), *keys))
    printed = subprocess.run([number_keys], input=text, capture_output=True, text=True, check=True).stdout
    assert [int(word) for word in printed.split()] == expected


@settings(max_examples=15)
@given(mixtures(min_events=20, max_events=120), few_sources, st.booleans(), st.booleans())
def test_the_last_likelihood_of_a_fit_is_that_of_its_parameters(mixture, sources, hard, drifting):
    start = steady(sources).replace(model=_core.Drifting()) if drifting else steady(sources)
    found = fit(mixture.times, start, _core.Pruning(), 10, hard)
    assert fit(mixture.times, found.parameters, _core.Pruning()).history[0] == pytest.approx(found.history[-1])


def recovered(times, true, start, hard):
    """The share of the gap between the likelihoods of `start` and of `true` that a fit closes."""
    target = fit(times, true, _core.Pruning(cap=40)).history[0]
    history = fit(times, start, _core.Pruning(cap=40), 15, hard).history
    assert target - history[0] > 10, "the start is too good to show anything"
    return (history[-1] - history[0]) / (target - history[0])


@pytest.mark.parametrize("hard", [False, True])
@pytest.mark.parametrize(
    "wrong",
    [{"sources": [(1.02, 0.02), (1.67, 0.03)]}, {"sources": [(1, 0.06), (1.7, 0.09)]}, {"miss": 0.5}, {"clutter": 0.7}],
    ids=["mean", "std", "miss", "clutter"],
)
def test_a_fit_of_steady_sources_regains_the_likelihood_of_the_true_ones(wrong, hard):
    true = {"sources": [(1.0, 0.02), (1.7, 0.03)], "miss": 0.1, "clutter": 0.075}
    times = simulate.steady([Source(*one) for one in true["sources"]], 500, miss=0.1, clutter=0.05, seed=0).times
    assert recovered(times, steady(**true), steady(**true | wrong), hard) > 0.95


@pytest.mark.parametrize(
    "wrong",
    [
        {"period": 2.5},
        {"scale": 0.1},
        {"gain": 0.0},
        {"birth": 0.5},
        {"habits": [_core.Habits(skip=0.3, pause=0.2, end=0.2)] * 3},
    ],
    ids=lambda wrong: next(iter(wrong)),
)
def test_a_fit_of_drifting_trains_regains_the_likelihood_of_the_true_class(wrong):
    rng = np.random.default_rng(0)
    trains = [rng.uniform(0, 600, 30)]
    for start in rng.uniform(0, 600, 24):
        steps = np.r_[rng.normal(0, 0.2), 0.02 * rng.standard_t(4, 2 + rng.geometric(0.03))]
        trains.append((start + np.cumsum(np.exp(np.cumsum(steps))))[rng.random(len(steps)) > 0.05])
    habits = [_core.Habits(skip=0.05, pause=0.001, end=0.03)] * 3
    true = _core.Drifting(period=1, spread=0.2, scale=0.02, gain=1, jump=1, birth=0.04, again=0.05, habits=habits)
    true, start = (steady([]).replace(model=model) for model in (true, true.replace(**wrong)))
    assert recovered(np.sort(np.concatenate(trains)), true, start, hard=False) > 0.9


def test_em_on_one_source_gives_the_sample_mean_and_deviation():
    times = np.cumsum(stats.norm(2.0, 0.05).rvs(400, random_state=1))
    (source,) = fit(times, steady([(2.1, 0.2)]), _core.Pruning(), 30).parameters.model.sources
    assert (source.mean, source.std) == pytest.approx((np.diff(times).mean(), np.diff(times).std(ddof=1)), rel=1e-3)


@pytest.mark.parametrize("published", [False, True])
@pytest.mark.parametrize("name", ["beam", "exact", "timeout", "fixed-width", "restart"])
def test_every_named_search_separates_two_known_sources(name, published):
    sources = [Source(1.0, 0.01), Source(1.73, 0.01)]
    mixture = simulate.steady(sources, 100, seed=3)
    result = timesep.separate(mixture.times, sources=sources, search=Search(name, published=published))
    assert timesep.metrics.error(mixture.truth, result.labels) <= 0.04


def test_exact_search_refuses_a_size_that_it_cannot_finish():
    sources = [Source(1.0, 0.01), Source(1.7, 0.01), Source(2.9, 0.01)]
    with pytest.raises(ValueError, match=r"exact search of 5000 events.*use the default search"):
        timesep.separate(simulate.steady(sources, 5000, seed=0).times, sources=sources, search="exact")


def test_a_start_with_no_jitter_and_no_events_does_no_harm():
    result = timesep.separate(np.arange(50.0), start=[Source(1, 0.01), Source(77, 0), Source(2.3, 0.1)])
    assert np.mean(result.labels == 0) > 0.9


@pytest.mark.parametrize("fit", ["em", "am"])
def test_the_best_of_several_starts_wins(fit):
    mixture = simulate.steady([Source(3.0, 0.03), Source(4.4, 0.03)], 300, seed=2)
    starts = [[Source(9.0, 0.1), Source(20.0, 0.1)], [Source(3.1, 0.15), Source(4.3, 0.15)]]
    result = timesep.separate(mixture.times, start=starts, fit=fit)
    assert sorted(source.mean for source in result.sources) == pytest.approx([3.0, 4.4], abs=0.02)
