"""What co-training can wrap, and how each kind gives a category and a confidence."""

from typing import Any, NamedTuple

import numpy as np

from wuglab.data.arrays import FROZEN, UNLABELED, Floats, Integers
from wuglab.data.boards import Board
from wuglab.data.sequences import Sequences
from wuglab.data.space import Space
from wuglab.errors import InputError, suggestion, users_code
from wuglab.learners.batch.nearness import STEPS
from wuglab.learners.batch.sorter import Sorter
from wuglab.learners.model import Model
from wuglab.learners.online.exemplar import Exemplar
from wuglab.learners.online.prototype import Prototype
from wuglab.learners.online.rational import Rational

NEAREST = "nearest"
_NAMED = {model.name: model for model in (Exemplar, Prototype, Rational)}
_BY_CLASS = ("class_weight", "priors", "class_prior")
_SCORE_STEPS = 2.0**20  # scores closer than this are a tie, so that rounding picks nothing


class Lesson(NamedTuple):
    """One view's training set."""

    space: Space
    items: Floats
    bins: Integers
    precedence: Integers  # the categories, in the order in which they win a tie
    seed: int


def checked_base(base: Any) -> Any:
    if isinstance(base, str):
        if base.casefold() in (NEAREST, *_NAMED):
            return base.casefold()
        raise InputError(f"base cannot be '{base}'. {suggestion(base, [NEAREST, *_NAMED])}")
    if isinstance(base, Model | Sorter):
        base.require_values()
        if isinstance(base, Model):
            base.require_no_repetition("a sort")
        return base
    if not isinstance(base, type) and all(hasattr(base, m) for m in ("fit", "get_params")):
        from sklearn.base import is_classifier

        if is_classifier(base):
            for name, value in base.get_params().items():
                # Categories are renumbered, so a value would go to the wrong one, silently.
                if name.endswith(_BY_CLASS) and not isinstance(value, str | None):
                    raise InputError(f"base cannot have a value for each class in {name}.")
            return base
    raise InputError(
        f"base must be a learner's name, a wuglab model or a scikit-learn classifier, not {base!r}."
    )


def check_view(base: Any, by_nearness: bool, space: Space) -> None:
    """Raise InputError if the base learner cannot work in this view."""
    if model := _as_model(base):
        model.check_space(space)
    elif base != NEAREST and not by_nearness and not _has_confidence(base):
        raise InputError(
            f"{base!r} has no probability or score for each category, so it cannot say which "
            "items it is sure of. Give confidence='nearness'."
        )
    for feature in space.features:
        if len(feature.levels) > 2 and (by_nearness or not model):
            raise InputError(
                f"Discrete feature '{feature.name}' has {len(feature.levels)} unordered levels, "
                "with no distances between them. Code it as one 0/1 column for each level, or "
                "give base=rational."
            )


def scaled(items: Floats, space: Space) -> Floats:
    """Each feature's range becomes 0 to 1."""
    return (items - [feature.low for feature in space.features]) / space.span


def judge(base: Any, lesson: Lesson, items: Floats) -> tuple[Integers, Floats]:
    """Train afresh, as Algorithm 5 does each round, and give each item's bin and confidence."""
    model = _as_model(base)
    if model:
        places, scores = _likeliest(_model_beliefs(model, lesson, items)[:, lesson.precedence])
    else:
        with users_code(repr(base)):
            places, scores = _classified(base, lesson, items)
    if np.isnan(scores).any():
        raise InputError(f"{base!r} gave NaN as its confidence. It may need more labeled items.")
    return lesson.precedence[places], np.rint(scores * _SCORE_STEPS)


def _as_model(base: Any) -> Model | Sorter | None:
    if isinstance(base, str):
        return _NAMED[base]() if base in _NAMED else None
    return base if isinstance(base, Model | Sorter) else None


def _model_beliefs(model: Model | Sorter, lesson: Lesson, items: Floats) -> Floats:
    both = np.ascontiguousarray(np.vstack([lesson.items, items]))
    if isinstance(model, Sorter):
        board = Board(lesson.space, both, np.append(lesson.bins, np.full(len(items), UNLABELED)))
        model.check_board(board)
        beliefs = model.beliefs(board, lesson.seed)
    else:
        labels = np.append(lesson.bins, np.full(len(items), FROZEN))
        sequence = Sequences(lesson.space, both, labels, np.array([0, len(both)]))
        beliefs = model.beliefs(sequence, np.array([lesson.seed]))
    return model.response_rule(lesson.space).apply(beliefs[len(lesson.items) :])


def _likeliest(probabilities: Floats) -> tuple[Integers, Floats]:
    """With its log odds, which keep their order where probabilities round to 1."""
    best = probabilities.max(axis=1)
    places = (probabilities >= best[:, None] - 1 / STEPS).argmax(axis=1)
    others = np.sort(probabilities, axis=1)[:, :-1].sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return places, np.log(best) - np.log(others)


def _has_confidence(classifier: Any) -> bool:
    # One-against-one scores belong to pairs of categories.
    paired = any(
        name.endswith("decision_function_shape") and value == "ovo"
        for name, value in classifier.get_params().items()
    )
    scored = hasattr(classifier, "decision_function") and not paired
    return scored or hasattr(classifier, "predict_proba")


def _classified(classifier: Any, lesson: Lesson, items: Floats) -> tuple[Integers, Floats]:
    from sklearn.base import clone

    # Classifiers break ties by class number, so they get numbers that owe nothing to the names.
    classes = np.argsort(lesson.precedence)[lesson.bins]
    if (classes == classes[0]).all():  # most classifiers refuse a single class
        return np.full(len(items), classes[0]), np.zeros(len(items))
    taught, asked = (
        np.rint(scaled(table, lesson.space) * STEPS) / STEPS for table in (lesson.items, items)
    )
    fitted = clone(classifier)
    unseeded = [
        name
        for name, value in fitted.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    fitted.set_params(**dict.fromkeys(unseeded, lesson.seed % 2**32)).fit(taught, classes)
    if hasattr(fitted, "predict_proba"):
        places, scores = _likeliest(fitted.predict_proba(asked))
        return fitted.classes_[places], scores
    if not _has_confidence(fitted):
        return fitted.predict(asked), np.zeros(len(items))
    scores = fitted.decision_function(asked)
    return fitted.predict(asked), np.abs(scores) if scores.ndim == 1 else scores.max(axis=1)
