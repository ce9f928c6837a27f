"""The animals in a minute or two of sound, found one after the other, as in the thesis's greedy method.

A seed is a train among all candidates. Its clicks show what the animal sounds like; that gives every candidate its
odds; and the search, given those, finds the animal's other trains. Its clicks and echoes then leave the pool.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from timesep import _core
from timesep.clicks._candidates import REAL, Candidates, Floats, Indices, Mask, nearest
from timesep.clicks._echoes import direct_clicks, echoes_of, origins_of, without_echoes
from timesep.clicks._trains import (
    STRAYS,
    Span,
    Train,
    first_model,
    follow,
    period_of,
    propose,
    refitted,
    regularity,
    rhythm_evidence,
)
from timesep.clicks._traits import Others, resemble, traits_of

_ROUNDS = 3
_LEAST_SEED = 5.0  # Log odds that a seed is no chance run of the sounds around it,
_LEAST_RHYTHM = 3.5  # and that the animal's clicks are no chance run of their like.
_LEAST_REGULARITY = 0.35
_LEAST_CYCLES = 45  # Of their own pitch, between clicks. Pulses that come faster are the voice of a call.
_REACH = 150  # Intervals from its known clicks within which an animal is sought.
_NEVER = 1e9
_CROWDED = 0.15  # Lookalikes, for each interval, among which a ragged train can always be found.
_REGULARITY_IN_A_CROWD = 0.6
_ORPHANS = 0.05  # Echoes, for each interval, whose click was lost.


@dataclass(frozen=True, eq=False)
class Animal:
    trains: list[Train]
    model: _core.Drifting

    @cached_property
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

    def find_animals(self, pages: float) -> None:
        """Try the seeds; then seek more, where the animals that were found may have hidden others.

        The more `pages` a recording has, the more chance runs, and so the more a seed must prove.
        """
        times, open_, tried = self.candidates.times, np.ones(len(self.free), bool), np.zeros(len(self.free), bool)
        for _ in range(_ROUNDS):
            known = len(self.animals)
            for seed in propose(self.candidates, self.traits, self.free & open_, self.span, self.check):
                clicks = seed.clicks[self.free[seed.clicks]]
                evidence = seed.evidence - np.log(max(pages, 1))
                if evidence > _LEAST_SEED and np.count_nonzero(~tried[clicks]) > 0.5 * len(seed.clicks):
                    self.check()
                    tried[clicks] |= self._try(without_echoes(self.candidates, clicks), evidence)
            open_[:] = False
            for animal in self.animals[known:]:
                open_[
                    slice(
                        *np.searchsorted(
                            times, times[animal.clicks[[0, -1]]] + np.array([-_REACH, _REACH]) * animal.period
                        )
                    )
                ] = True

    def find_again(self, times: Floats, model: _core.Drifting) -> None:
        """Claim the animal that clicked at these `times` on an earlier version of the page."""
        clicks = np.unique(nearest(self.candidates.times, times))
        if animal := self._grow(clicks[~self.owned[clicks]], model, steps=2):
            self._claim(animal)

    def adopt_strays(self) -> None:
        """Give each animal the lone clicks that are too like its own to be anything else."""
        times, best, owner = self.candidates.times, np.ones(len(self.free)), np.full(len(self.free), -1)
        for index, animal in enumerate(self.animals):
            self.check()
            odds = self._stray_odds(animal.clicks, animal.period)
            owner[odds > best], best = index, np.maximum(best, odds)
        for index, animal in enumerate(self.animals):
            own, strays = animal.clicks, np.flatnonzero(self.free & (owner == index))
            strays = strays[
                np.abs(times[own][nearest(times[own], times[strays])] - times[strays]) > 0.15 * animal.period
            ]
            self._tie(*echoes_of(self.candidates, own, strays, self.free, animal.period))
            strays = strays[self.free[strays]]
            lone = [Train(stray, 1 - 1 / (1 + best[stray])) for stray in strays[:, None]]
            self.animals[index] = Animal([*animal.trains, *lone], animal.model)
            self.owned[strays], self.free[strays] = True, False

    def _stray_odds(self, own: Indices, period: float) -> Floats:
        """Strays are themselves among the other sounds, so the likeliest are set aside before the odds are final."""
        few = np.count_nonzero(self.free & (self.candidates.surprise > REAL)) < len(own) / 2
        rates = self._rates(own, period)
        likely = self.free & (rates * period < (25 if few else 4) * STRAYS)
        return STRAYS / (period * (self._rates(own, period, likely) if likely.any() else rates))

    def _try(self, seed: Indices, evidence: float) -> bool:
        """Claim the animal of a seed, if it has one. Returns whether the seed was worth a search."""
        if not self._may_be_clicks(seed) or self._are_echoes(seed):
            return False
        model = first_model(self.candidates.times[seed])
        animal = self._grow(seed, model, steps=3)
        if animal and self._is_real(animal, evidence):
            self._claim(animal)
        return True

    def _is_real(self, animal: Animal, evidence: float) -> bool:
        own, period = animal.clicks, animal.period
        if _is_call(self.candidates, own) or self.free[own].mean() < 0.6 or self._are_echoes(own):
            return False
        longest = max((train.clicks for train in animal.trains), key=len)
        if _is_machine(self.candidates, longest):
            self.free[own] = False
            return False
        rates = self._rates(own, period)
        crowded = np.median(rates[own] - self.noise[own]) * period > _CROWDED
        if crowded and (
            evidence < 1.6 * _LEAST_SEED or regularity(self.candidates.times[longest]) < _REGULARITY_IN_A_CROWD
        ):
            return False
        # The more sounds are like its clicks, the more runs the search had to choose from.
        choice = 1.5 * np.log1p(np.exp(np.log(rates[own]).mean()) * min(self.seconds, 2 * _REACH * period))
        if not any(trait.kind.sharp and np.isnan(trait.values[own]).mean() < 0.25 for trait in self.traits):
            choice += (
                np.log1p(np.count_nonzero(self.candidates.surprise[self.free] > REAL) / self.seconds * period) - 0.7
            )
        return bool(rhythm_evidence(self.candidates.times, own, rates, period) - choice > _LEAST_RHYTHM)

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
            own = direct_clicks(self.candidates, own, self.free, model.period)
            if step == 1 and len(own) > 20:
                model = refitted(self.candidates.times[own], model)
            rates = self._rates(own, model.period)
            trains = follow(self.candidates.times, rates, model)
            if not (trains := self._one_animal(trains, own, model.period)):
                return None
            animal = Animal(trains, model)
            if step and np.array_equal(own, animal.clicks):
                break
            own = animal.clicks
        return animal

    def _rates(self, own: Indices, period: float, aside: Mask | None = None) -> Floats:
        """For each candidate, how often a second something else passes for the animal of `own` as well as it does.

        Candidates far from `own` are out of the question. Those set `aside` do not count as something else.
        """
        times = self.candidates.times
        reach = times[[own.min(), own.max()]] + np.array([-_REACH, _REACH]) * period
        near = slice(*np.searchsorted(times, reach))
        candidates, free, owned, own = self.candidates[near], self.free[near], self.owned[near], own - near.start
        traits, seconds = [trait[near] for trait in self.traits], float(np.ptp(reach.clip(*self.span)))
        which = free.copy() if aside is None else free & ~aside[near]
        which[own] = False
        rates = Others(candidates, traits, which, seconds).lookalike_rates(own, period) + self.noise[near]
        origins = free & (rates * period < 0.1)
        origins[own] = True
        echoes = echoes_of(candidates, own, np.flatnonzero(origins), ~owned, period)[1]
        if len(echoes) >= 5:
            which[echoes] = False
            others = Others(candidates, traits, which, seconds)
            alike, echoing = others.lookalike_rates(own, period), others.lookalike_rates(echoes, period)
            rates = alike + self.noise[near] + _ORPHANS / period * np.minimum(alike / echoing, 1e3)
        # Another animal's echoes keep a rhythm too, so only a close likeness takes one back.
        rates[~free] = np.where(rates[~free] * period < 1e-3, 0.3 / period, _NEVER)
        rates[owned] = rates[echoes] = _NEVER
        return np.pad(rates, (near.start, len(times) - near.stop), constant_values=_NEVER)

    def _one_animal(self, trains: list[Train], own: Indices, period: float) -> list[Train]:
        """The train that has most of `own`, and those like it that the same animal had time to make."""
        mine = np.zeros(len(self.free), bool)
        mine[own] = True
        trains = sorted(trains, key=lambda train: (-np.count_nonzero(mine[train.clicks]), -len(train.clicks)))
        if not trains or not mine[trains[0].clicks].any():
            return []
        alike = resemble(self.candidates.times, self.traits, own, [train.clicks for train in trains], period)
        alike[0] = True
        chosen, taken, busy = [], np.zeros_like(mine), np.zeros_like(mine)
        for train in itertools.compress(trains, alike):
            during = slice(train.clicks[0], train.clicks[-1] + 1)
            if np.count_nonzero(taken[during]) + np.count_nonzero(busy[train.clicks]) <= 2:
                chosen.append(train)
                taken[train.clicks] = busy[during] = True
        return chosen

    def _are_echoes(self, clicks: Indices) -> bool:
        """Whether `clicks` are locked to an animal that is known; if so, ties them to it."""
        for animal in self.animals:
            if animal.clicks[0] > clicks.max() or animal.clicks[-1] < clicks.min():
                continue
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


def _is_machine(candidates: Candidates, clicks: Indices) -> bool:
    """A propeller keeps its pace for good, while its knocks come and go. A loud animal is the other way round."""
    gaps = np.diff(candidates.times[clicks])
    if len(gaps) < 20 or np.median(gaps) > 0.3 or np.quantile(candidates.surprise[clicks], 0.9) < 35:
        return False
    beats = np.rint(gaps / np.quantile(gaps, 0.2)).clip(1)
    paces = [np.median(part) for part in np.array_split(gaps / beats, 3)]
    fitful = np.mean(beats > 1) > 0.25 or np.median(np.abs(np.diff(candidates.features["level_db"][clicks]))) > 4
    return bool(fitful and np.ptp(paces) < 0.03 * np.mean(paces))
