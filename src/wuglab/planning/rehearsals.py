"""One whole study, simulated and then refitted or analysed as the real one would be."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from wuglab.analysis.agreement import choices
from wuglab.analysis.board_study import board_study_findings
from wuglab.analysis.study_findings import study_findings
from wuglab.data.reading import read_trials
from wuglab.data.seeds import derived_seed
from wuglab.data.sorted_boards import read_known_boards
from wuglab.design.study import Study
from wuglab.fitting.comparison import Ranking
from wuglab.fitting.contest import on_sorts, on_trials, rank
from wuglab.fitting.settings import Settings
from wuglab.fitting.workers import SERIAL
from wuglab.simulation.boards import simulate_boards
from wuglab.simulation.participants import participant_names, simulate_study
from wuglab.simulation.plausible import Plausible


class Rehearsal(NamedTuple):
    source: Plausible
    participants: int | None  # in each condition
    number: int


class Refit(NamedTuple):
    chosen: Any  # (groups, models + 1): 1 for each group's choice. The last column is no winner
    first: Any  # (groups, models): 1 for the best score, reliable or not, split in a tie
    taught: bool
    parameters: list[tuple[str, str, float, float]]  # participant, name, true and recovered


@dataclass(frozen=True)
class Stage:
    study: Study
    seed: int

    def _data(self, job: Rehearsal, differing: bool) -> tuple[Any, dict[str, Any], int]:
        """With each participant's point, which is one for all unless they are `differing`."""
        study, (source, size, number) = self.study, job
        seed = derived_seed(self.seed, source.label, size, number)
        names = participant_names(study, size, dict.fromkeys(study.targets, 0))
        people, rng = [name for own in names.values() for name in own], np.random.default_rng(seed)
        # Each is drawn alone. A stratified set would make conditions more alike than chance does.
        points = [source.points(1, rng)[0] for _ in people[: len(people) if differing else 1]]
        models: Any = [source.coordinates.model_at(point) for point in points]
        varied = (
            dict(zip(people, models, strict=True)) if differing and not source.is_fixed else None
        )
        truth = dict(zip(people if differing else [""], points, strict=True))
        if study.boards:
            table = simulate_boards(study, models[0], size, seed, own=varied)
            return read_known_boards(table, study.space, study.known_boards), truth, seed
        table = simulate_study(study, models[0], size, seed, own=varied)
        return read_trials(table, study.space), truth, seed

    def refit(
        self, asked: Mapping[str, Any], settings: Settings, differing: bool, job: Rehearsal
    ) -> Refit:
        """`compare`'s own verdict. If nobody is held out, there is only a choice by AIC."""
        data, truth, seed = self._data(job, differing)
        settings, models = replace(settings, seed=seed), list(asked.values())
        if self.study.boards:
            contest = on_sorts(data, self.study.boards, models, settings)
        else:
            contest = on_trials(data, models, settings)
        ranking = rank(contest, SERIAL, lambda *_: None, theory_free=False)
        fits = {fit.candidate.label: fit for fit in ranking.fits}
        in_order = [fits[each.label] for each in contest.candidates]
        first = choices(np.column_stack([_merit(ranking, fit) for fit in in_order]))
        chosen = np.column_stack([first, np.zeros(len(first))])
        if ranking.has_heldout:
            chosen = np.array([[ranking.winner is fit for fit in [*in_order, None]]], dtype=float)
        own = dict(zip(asked, in_order, strict=True)).get(job.source.label)
        parameters = []
        for group, fit in zip(ranking.groups, own.fits, strict=True) if own else ():
            if group.participant not in truth:
                continue
            true = job.source.coordinates.all_readings(truth[group.participant])
            found = fit.coordinates.all_readings(fit.point)
            parameters += [
                (group.participant, n, v, found[n]) for n, v in true.items() if n in found
            ]
        return Refit(chosen, first, ranking.unlabeled_taught, parameters)

    def p_values(self, job: Rehearsal) -> dict[str, float]:
        """Of each analysis's main test. One that could not be run is missing, or NaN."""
        data, _, seed = self._data(job, True)
        if self.study.boards:
            findings = board_study_findings(self.study, data, {}, seed)
        else:
            findings = study_findings(self.study, data, seed)
        found, times = {}, Counter[str]()
        for name, p_value in (test for each in findings for test in each.tests.items()):
            times[name] += 1
            found[name if times[name] == 1 else f"{name} ({times[name]})"] = float(p_value)
        return found


def _merit(ranking: Ranking, fit: Any) -> Any:
    """For each group: the held-out log likelihood, or else AIC's estimate of it."""
    if fit.heldout is not None:
        return [fit.heldout.values[group.members].sum() for group in ranking.groups]
    pairs = zip(ranking.groups, fit.fits, strict=True)
    return [fit.scores.values[group.members].sum() - own.n_parameters for group, own in pairs]
