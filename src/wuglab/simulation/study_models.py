"""The models that a study file names."""

from collections.abc import Collection
from typing import Any

from wuglab.design.mistakes import at
from wuglab.design.study import Study
from wuglab.learners.spec import (
    AnySpec,
    as_any_model,
    as_first_released,
    as_model,
    built_in_model,
)
from wuglab.simulation.adaptive import described
from wuglab.simulation.boards import sorter_for


def study_models(study: Study) -> list[dict[str, Any]]:
    """For each analysis. Call it early: it is the last check of a study file."""
    for plan in (plan for plans in study.plans.values() for plan in plans if plan.phase.adaptive):
        with study.locating(), at(*plan.keys("adaptive"), "models"):
            described(study, plan)
    found = []
    for number, analysis in enumerate(study.analyses):
        with study.locating(), at("analyses", number, "models"):
            specs = analysis.models if isinstance(analysis.models, dict) else {}
            version = study.file.version
            found.append({name: built_in_model(spec, version) for name, spec in specs.items()})
            for model in found[-1].values():
                require_suited(model, study, analysis.conditions or ())
    return found


def as_in_plausible(study: Study, models: dict[str, Any]) -> dict[str, Any]:
    """Ranges in a version 1 file are those of a model as it then was, whoever asks for it."""
    stated = study.file.plausible.keys() if study.file.version == 1 else set()
    return {
        label: as_first_released(model) if stated & {label, model.name} else model
        for label, model in models.items()
    }


def require_suited(model: AnySpec, study: Study, conditions: Collection[str]) -> None:
    if not study.boards:
        as_model(model).start(study.space)
    for name, plan in study.boards.items():
        if name in conditions and not plan.free:
            sorter_for(as_any_model(model), plan).check_board(plan.board)
