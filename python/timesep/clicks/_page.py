"""The animals in a minute or two of sound, found one after the other, as in the thesis's greedy method.

A seed is a train among all candidates. Its clicks show what the animal sounds like; that gives every candidate its
odds; and the search, given those, finds the animal's other trains. Its clicks and echoes then leave the pool.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from timesep import _core
from timesep.clicks._candidates import REAL, Candidates, Floats, Indices, Mask, nearest
from timesep.clicks._echoes import direct_clicks, echoes_of, origins_of, without_echoes
from timesep.clicks._trains import STRAYS, Span, Train, follow, period_of, propose, regularity, rhythm_evidence
from timesep.clicks._traits import lookalike_rates, resembles, traits_of

_ROUNDS = 3
_LEAST_SEED = 5.0  # Log odds that a seed is no chance run of the sounds around it,
_LEAST_RHYTHM = 3.5  # and that the animal's clicks are no chance run of their like.
_LEAST_REGULARITY = 0.35
_LEAST_CYCLES = 45  # Of their own pitch, between clicks. Pulses that come faster are the voice of a call.
_NEVER = 1e9
_ORPHANS = 0.05  # Echoes, for each interval, whose click was lost.


@dataclass(frozen=True, slots=True, eq=False)
class Animal:
    trains: list[Train]
    model: _core.Drifting

    @property
    def clicks(self) -> Indices:
        return np.sort(np.concatenate([train.clicks for train in self.trains]))

    @property
    def period(self) -> float:
        return self.model.period


class Page:
    """Candidates, and who has claimed each. `check` is called now and then."""

    def __init__(self, candidates: Candidates, span: Span, check: Callable[[], object]) -> None:
        self.candidates, self.span, self.check = candidates, span, check
        self.seconds = span[1] - span[0]
        self.traits = traits_of(candidates)
        self.noise = candidates.noise_rates(self.seconds)
        self.animals: list[Animal] = []
        self.owned = np.zeros(len(candidates), bool)
        self.echo_of = np.full(len(candidates), -1)
        self.free = np.ones(len(candidates), bool)
        """Neither an animal's nor put down as an echo. A later animal may still take a false echo."""

    def find_animals(self) -> None:
        for _ in range(_ROUNDS):
            known = len(self.animals)
            for seed in propose(self.candidates, self.traits, self.free, self.span, self.check):
                if seed.evidence > _LEAST_SEED and self.free[seed.clicks].mean() > 0.7:
                    self.check()
                    self._try(without_echoes(self.candidates, seed.clicks[self.free[seed.clicks]]))
            if len(self.animals) == known:
                break

    def find_again(self, times: Floats, model: _core.Drifting) -> None:
        """Claim the animal that clicked at these `times` on an earlier version of the page."""
        clicks = np.unique(nearest(self.candidates.times, times))
        if animal := self._grow(clicks[~self.owned[clicks]], model, steps=2):
            self._claim(animal)

    def adopt_strays(self) -> None:
        """Give each animal the lone clicks that are too like its own to be anything else."""
        if not self.animals:
            return
        times = self.candidates.times
        odds = np.stack([self._stray_odds(animal.clicks, animal.period) for animal in self.animals])
        for index, animal in enumerate(self.animals):
            own = animal.clicks
            apart = np.abs(times[own][nearest(times[own], times)] - times) > 0.15 * animal.period
            strays = np.flatnonzero(self.free & apart & (odds[index] > 1) & (odds.argmax(axis=0) == index))
            self._tie(*echoes_of(self.candidates, own, strays, self.free, animal.period))
            strays = strays[self.free[strays]]
            animal.trains.extend(Train(stray, 1 - 1 / (1 + odds[index, stray])) for stray in strays[:, None])
            self.owned[strays], self.free[strays] = True, False

    def _stray_odds(self, own: Indices, period: float) -> Floats:
        """Strays are themselves among the other sounds, so the likeliest are set aside before the odds are final."""
        few = np.count_nonzero(self.free & (self.candidates.surprise > REAL)) < len(own) / 2
        likely = self._rates(own, period) * period < (25 if few else 4) * STRAYS
        return STRAYS / (period * self._rates(own, period, likely))

    def _try(self, clicks: Indices) -> None:
        times = self.candidates.times
        if not self._may_be_clicks(clicks) or self._are_echoes(clicks):
            return
        period = period_of(times[clicks])
        clicks = direct_clicks(self.candidates, clicks, self.free, period)
        animal = self._grow(clicks, _core.Drifting(period=period, spread=0.4, birth=0.02 / period), steps=3)
        if (
            animal is None
            or _is_call(self.candidates, animal.clicks)
            or self.free[animal.clicks].mean() < 0.6
            or self._are_echoes(animal.clicks)
        ):
            return
        own = animal.clicks
        rates = self._rates(own, animal.period)
        # The more sounds are like its clicks, the more runs the search had to choose from.
        choice = 1.5 * np.log1p(np.exp(np.log(rates[own]).mean()) * self.seconds)
        rhythm = rhythm_evidence(times, own, rates, animal.period)
        if rhythm - choice > _LEAST_RHYTHM:
            self._claim(animal)

    def _may_be_clicks(self, seed: Indices) -> bool:
        times = self.candidates.times[seed]
        return bool(
            len(seed) >= 4
            and regularity(times) >= _LEAST_REGULARITY
            and np.sort(self.candidates.surprise[seed])[-3] > 3
            and not _is_call(self.candidates, seed)
        )

    def _grow(self, own: Indices, model: _core.Drifting, steps: int) -> Animal | None:
        """Learn from the clicks `own` and search again, a few times over."""
        animal = None
        for step in range(steps):
            if len(own) < 3:
                return None
            rates = self._rates(own, model.period)
            trains, model = follow(self.candidates.times, rates, model, refit=step == 1 and len(own) > 20)
            if not (trains := self._one_animal(trains, own, model.period)):
                return None
            animal = Animal(trains, model)
            own = animal.clicks
        return animal

    def _rates(self, own: Indices, period: float, aside: Mask | bool = False) -> Floats:
        """For each candidate, how often a second something else passes for the animal of `own` as well as it does."""
        candidates, others = self.candidates, self.free & np.logical_not(aside)
        others[own] = False
        alike = lookalike_rates(candidates, self.traits, own, others, period, self.seconds)
        rates = alike + self.noise
        origins = np.union1d(own, np.flatnonzero(self.free & (rates * period < 0.1)))
        echoes = echoes_of(candidates, own, origins, ~self.owned, period)[1]
        if len(echoes) >= 5:
            others[echoes] = False
            alike, echoing = (
                lookalike_rates(candidates, self.traits, some, others, period, self.seconds) for some in (own, echoes)
            )
            rates = alike + self.noise + _ORPHANS / period * np.minimum(alike / echoing, 1e3)
        # Another animal's echoes keep a rhythm too, so only a close likeness takes one back.
        rates[~self.free] = np.where(rates[~self.free] * period < 1e-3, 0.3 / period, _NEVER)
        rates[self.owned] = rates[echoes] = _NEVER
        return rates

    def _one_animal(self, trains: list[Train], own: Indices, period: float) -> list[Train]:
        """The train that has most of `own`, and those like it that the same animal had time to make."""
        shared = [np.isin(train.clicks, own).sum() for train in trains]
        if not any(shared):
            return []
        times, chosen, taken = self.candidates.times, [], np.empty(0, np.int64)
        for n in sorted(range(len(trains)), key=lambda n: (-shared[n], -len(trains[n].clicks))):
            clicks = trains[n].clicks
            clash = np.count_nonzero((taken > clicks[0]) & (taken < clicks[-1]))
            clash += sum(np.count_nonzero((clicks > one.clicks[0]) & (clicks < one.clicks[-1])) for one in chosen)
            if not chosen or (clash <= 2 and resembles(times, self.traits, own, clicks, period)):
                chosen.append(trains[n])
                taken = np.r_[taken, clicks]
        return chosen

    def _are_echoes(self, clicks: Indices) -> bool:
        """Whether `clicks` are locked to an animal that is known; if so, ties them to it."""
        for animal in self.animals:
            origins, echoes = origins_of(self.candidates, clicks, animal.clicks, animal.period)
            if len(echoes):
                self._tie(origins, echoes)
                self.free[clicks] = False
                return True
        return False

    def _tie(self, origins: Indices, echoes: Indices) -> None:
        self.echo_of[echoes], self.free[echoes] = origins, False

    def _claim(self, animal: Animal) -> None:
        own = animal.clicks
        self.owned[own], self.free[own], self.echo_of[own] = True, False, -1
        self._tie(*echoes_of(self.candidates, own, own, self.free, animal.period))
        self.animals.append(animal)


def _is_call(candidates: Candidates, clicks: Indices) -> bool:
    return bool(
        period_of(candidates.times[clicks]) * 1e3 * np.median(candidates.features["centre_khz"][clicks]) < _LEAST_CYCLES
    )
