"""A study's analyses, checked against its design and with their defaults filled in."""

from wuglab.data.space import Space
from wuglab.design.format import Analysis
from wuglab.design.mistakes import Keys, MistakeError, place_of
from wuglab.design.plans import Plan
from wuglab.design.truth import feature_place

_OWN_KEYS = {
    "feature": ("boundaries", "disagreement"),
    "at": ("boundaries", "disagreement"),
    "models": ("agreement", "learning-curves"),
    "last": ("agreement", "learning-curves", "disagreement"),
}


def checked_analyses(
    given: list[Analysis] | None, plans: dict[str, list[Plan]], space: Space
) -> list[Analysis]:
    if given is None:
        kinds = ["learning-curves", "sliders"]
        if len(space.categories) == 2 and len(space.features) == 1 and not space.features[0].levels:
            kinds.insert(0, "boundaries")
        given = [Analysis(kind=k) for k in kinds if _suitable_phases(k, list(plans), plans)]  # type: ignore[arg-type]
    return [_checked(each, plans, space, ("analyses", n)) for n, each in enumerate(given)]


def _suitable_phases(kind: str, conditions: list[str], plans: dict[str, list[Plan]]) -> list[str]:
    def suits(plan: Plan) -> bool:
        if kind == "sliders":
            return plan.phase.task == "slider"
        classified = [spec for spec, _ in plan.sets if plan.task_of(spec) == "classify"]
        return any(kind != "learning-curves" or plan.feedback_of(spec) for spec in classified)

    return list(dict.fromkeys(p.name for name in conditions for p in plans[name] if suits(p)))


def _checked(
    analysis: Analysis, plans: dict[str, list[Plan]], space: Space, keys: Keys
) -> Analysis:
    kind = analysis.kind
    for name, owners in _OWN_KEYS.items():
        if getattr(analysis, name) is not None and kind not in owners:
            raise MistakeError((*keys, name), f"it has no effect on {kind}. Leave it out.")
    conditions = list(dict.fromkeys(analysis.conditions or plans))
    for name in conditions:
        place_of(name, plans, (*keys, "conditions"), "condition")
    suitable = _suitable_phases(kind, conditions, plans)
    if not suitable:
        raise MistakeError((*keys, "kind"), f"no phase of this study suits {kind}.")
    for name in analysis.phases or ():
        place_of(name, suitable, (*keys, "phases"), f"phase that suits {kind} called")
    if kind in _OWN_KEYS["feature"]:
        feature = space.features[feature_place(analysis.feature, space, (*keys, "feature"))]
        if len(space.categories) != 2 or feature.levels:
            raise MistakeError((*keys, "kind"), "it needs two categories and a continuous feature.")
        if analysis.feature is None and len(space.features) > 1:
            raise MistakeError(keys, "say which feature, as in feature = ....")
    if kind == "disagreement" and len(conditions) != 2:
        raise MistakeError((*keys, "conditions"), "name the two conditions to set side by side.")
    if kind == "disagreement" and len(analysis.at or ()) > 1:
        raise MistakeError((*keys, "at"), "a disagreement tests one item.")
    if not analysis.models and (
        kind == "agreement" or (kind == "learning-curves" and analysis.last)
    ):
        raise MistakeError(keys, "list the models, as in models = ['exemplar', 'prototype'].")
    models = analysis.models or {}
    models = models if isinstance(models, dict) else {spec: spec for spec in models}
    phases = list(dict.fromkeys(analysis.phases or suitable))
    return analysis.model_copy(
        update={"conditions": conditions, "phases": phases, "models": models}
    )
