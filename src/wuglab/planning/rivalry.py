"""The power of a comparison of models: what is compared, what is success, and what is the null."""

from dataclasses import dataclass, replace
from typing import Any

from wuglab.errors import InputError, listed
from wuglab.fitting.lineup import is_twin, usual_line_up
from wuglab.fitting.settings import Settings
from wuglab.learners.base import RESPONSE_PARAMETERS
from wuglab.learners.model import Model
from wuglab.learners.online.static import Static
from wuglab.learners.parameters import FIT
from wuglab.learners.spec import LEARNERS
from wuglab.planning.rehearsals import Rehearsal, Stage
from wuglab.simulation.plausible import Plausible


@dataclass(frozen=True)
class Rivalry:
    compared: dict[str, Any]  # by label, with the simulated people's model first
    nulls: list[Plausible]  # what people are like when success is a false alarm
    about_unlabeled: bool  # whether success is that unlabeled trials taught, or else a win

    @classmethod
    def of(cls, source: Plausible, rivals: list[Plausible]) -> "Rivalry":
        rivals = [each for each in rivals if each.label != source.label]
        if not rivals:
            raise InputError(f"--against needs some model other than {source.label}.")
        others = [each.asked for each in rivals]
        own = _as_it_would_be_fitted(source.asked, others)
        compared = {source.label: own} | {each.label: each.asked for each in rivals}
        ignoring = all(isinstance(m, Model) and not m.learns_from_unlabeled for m in others)
        if not (ignoring and isinstance(own, Model) and any(is_twin(m, own) for m in others)):
            return cls(compared, rivals, False)
        if not any(isinstance(model, Static) for model in others):
            # That verdict needs more than a twin, so the line-up is completed as compare's own is.
            usual = usual_line_up(has_unlabeled=True) if own.name in LEARNERS else [Static()]
            compared |= {repr(m): m for m in usual if m.name != own.name and m not in others}
        twin = source.coordinates.model.with_checked({"unlabeled": "ignore"})
        null = replace(source, label="twin", coordinates=replace(source.coordinates, model=twin))
        return cls(compared, [null], True)

    def verdicts(
        self, stage: Stage, settings: Settings, job: Rehearsal
    ) -> tuple[float, float, float]:
        """Success, whether no model won, and success in a study of the null."""
        null = job._replace(source=self.nulls[job.number % len(self.nulls)])
        own, other = (stage.refit(self.compared, settings, True, each) for each in (job, null))
        if self.about_unlabeled and settings.folds:
            return float(own.taught), own.chosen[0, -1], float(other.taught)
        return own.chosen[0, 0], own.chosen[0, -1], other.chosen[0, 0]

    def method(self, settings: Settings) -> str:
        own, *others = map(repr, self.compared.values())
        success = f"compare calls {own} reliably better than the others"
        if not settings.folds:
            success = f"{own} has the lowest AIC"
        elif self.about_unlabeled:
            success = "compare says that unlabeled trials taught something"
        null = "who ignore unlabeled trials" if self.about_unlabeled else "like each rival in turn"
        return (
            f"Each study fits {own} against {listed(others)}, and succeeds if {success}. False "
            f"alarms are counted in as many studies of people {null}."
        )


def _as_it_would_be_fitted(model: Any, rivals: list[Any]) -> Any:
    """A researcher does not know the true values, so they are fitted, unless a rival's is fixed."""
    fixed = {name for rival in rivals for name in rival.given}
    unknown = [name for name in model.given if model.parameters[name].search and name not in fixed]
    freed = type(model)(**{name: v for name, v in model.given.items() if name not in unknown})
    if not (isinstance(freed, Model) and any(_is_twin_of(freed, rival) for rival in rivals)):
        usually_fitted = {*freed.fitted_by_default(), *RESPONSE_PARAMETERS}
        freed = freed.replace(**{name: FIT for name in unknown if name not in usually_fitted})
    return model if freed in rivals else freed


def _is_twin_of(learner: Model, rival: Any) -> bool:
    return isinstance(rival, Model) and is_twin(rival, learner)
