"""Setting up a comparison of models on one data set, and running it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any, NamedTuple

import pandas as pd

from wuglab.data.counts import Counts
from wuglab.data.seeds import participant_seeds
from wuglab.data.sorted_boards import SortData
from wuglab.data.trials import Trials
from wuglab.design.boards import BoardPlan
from wuglab.design.study import Study
from wuglab.errors import InputError, suggestion
from wuglab.fitting.comparison import Data, Ranking, bic
from wuglab.fitting.fits import ModelFit, fit_candidate
from wuglab.fitting.grid_search import grid_lines
from wuglab.fitting.groups import each_alone, make_groups
from wuglab.fitting.hierarchical import check_size, fit_hierarchy
from wuglab.fitting.lineup import Candidate, line_up, line_up_for_counts
from wuglab.fitting.responses import Responses
from wuglab.fitting.settings import Settings
from wuglab.fitting.sort_lineup import line_up_sorters
from wuglab.fitting.sort_responses import sorters_of
from wuglab.fitting.theory_free import Predictions
from wuglab.fitting.training import trained
from wuglab.fitting.trial_responses import People
from wuglab.fitting.workers import Workers
from wuglab.fitting.yardsticks import THEORY_FREE, theory_free_predictions
from wuglab.learners.base import RESPONSE_PARAMETERS
from wuglab.learners.batch.sorter import Sorter
from wuglab.learners.model import Model
from wuglab.learners.spec import LEARNERS, as_models

Progress = Callable[[str, str, float], None]


class Contest(NamedTuple):
    data: Data
    people: Responses
    participants: list[str]
    conditions: list[str]
    candidates: list[Candidate]
    settings: Settings

    @property
    def identity(self) -> list[Any]:
        """All that the fits depend on."""
        data: Any = self.data
        numbers: list[Any]
        if isinstance(data, SortData):
            numbers = [(b.condition, *b.board[:3], b.sorters, b.piles) for b in data.boards]
        elif isinstance(data, Counts):
            tallies: Any = self.people
            numbers = [*tallies.sequences, data.given]
        else:
            records = data.records
            numbers = [*data.sequences, data.responses, records.previous]
            numbers += [records.problem_starts, records.offered]
        models = [candidate.asked for candidate in self.candidates]
        return [numbers, self.participants, self.conditions, models, self.settings]


def on_trials(trials: Trials, models: Sequence[Model], settings: Settings) -> Contest:
    trials = trials.of_responders()
    can_mix = len(trials.participants) > 1 and settings.search != "grid"
    settings = replace(settings, by=settings.by or ("mixed" if can_mix else "pooled"))
    seeds = participant_seeds(settings.seed, trials.participants)
    people = People(trials.records, seeds)
    for model in models or as_models(LEARNERS):
        model.require_complete(trials.sequences.items, trials.place)
    candidates = line_up(models, trials.sequences, settings)
    return Contest(trials, people, trials.participants, trials.conditions, candidates, settings)


def on_counts(
    counts: Counts, study: Study | None, models: Sequence[Model], settings: Settings
) -> Contest:
    settings = _without_a_rule(settings, "counts")
    if counts.over_people and settings.by not in ("pooled", "condition"):
        raise InputError(
            f"--by {settings.by} needs each participant's own counts. Name their column with "
            "--columns participant=COLUMN, or use --by condition."
        )
    people, notes = trained(counts, study, settings.seed)
    candidates = line_up_for_counts(models, people.sequences)
    return Contest(
        counts.noting(*notes), people, counts.participants, counts.conditions, candidates, settings
    )


def on_sorts(
    data: SortData,
    plans: Mapping[str, BoardPlan],
    models: Sequence[Model | Sorter],
    settings: Settings,
) -> Contest:
    settings = _without_a_rule(settings, "sorts")
    people, names, conditions = sorters_of(data, plans, settings.by_condition, settings.seed)
    return Contest(data, people, names, conditions, line_up_sorters(models, people), settings)


def _without_a_rule(settings: Settings, kind: str) -> Settings:
    if settings.mixed or settings.rule not in (RESPONSE_PARAMETERS, ("lapse",)):
        option = f"--by {settings.by}" if settings.mixed else "--rule"
        raise InputError(f"{option} is for trials, and these data are {kind}. Leave it out.")
    return replace(settings, by=settings.by or "pooled")


def rank(
    contest: Contest, workers: Workers, progress: Progress, theory_free: bool = True
) -> Ranking:
    data, people, participants, conditions, candidates, settings = contest
    _check_grid(candidates, settings)
    groups = pools = make_groups(participants, conditions, settings)
    if isinstance(data, Counts) and data.over_people:
        settings = replace(settings, folds=0)
        groups = pools = [each._replace(folds=[], too_few=False) for each in groups]
    method = fit_hierarchy if settings.hierarchical else fit_candidate
    if settings.hierarchical:
        check_size(candidates, pools, settings)
        groups = each_alone(participants, conditions)

    def fit(candidate: Candidate) -> ModelFit:
        report, own = partial(progress, candidate.label), workers.within(candidate.label)
        return method(candidate, people, pools, settings, own, report)

    def predict_freely() -> Predictions | None:
        dealt = pools
        if settings.by == "participant":
            dealt = make_groups(participants, conditions, replace(settings, by="pooled"))
        scores = None
        if theory_free and isinstance(people, People) and all(each.folds for each in dealt):
            progress(THEORY_FREE, "fitting", 0.0)
            scores = theory_free_predictions(
                people, dealt, settings.seed, workers.within(THEORY_FREE)
            )
            progress(THEORY_FREE, "done", 1.0)
        return scores

    jobs: list[Any] = [*(partial(fit, each) for each in candidates), predict_freely]
    *fits, unaided = workers.together(call, jobs)
    fits.sort(
        key=lambda fit: (
            bic(fit, groups, people.scored_counts)
            if fit.heldout is None
            else -fit.heldout.values.sum()
        )
    )
    names = pd.DataFrame({"participant": participants, "condition": conditions})
    return Ranking(data, settings, people, names, groups, fits, unaided)


def _check_grid(candidates: list[Candidate], settings: Settings) -> None:
    free = {axis.name for candidate in candidates for axis in candidate.coordinates.axes}
    for name in settings.grid.keys() - free:
        raise InputError(f"--grid {name}: no model fits that. {suggestion(name, sorted(free))}")
    if settings.search == "grid":
        for candidate in candidates:
            grid_lines(candidate.coordinates, settings.grid)
