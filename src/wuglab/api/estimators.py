"""The models as scikit-learn classifiers."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from wuglab.data.arrays import FROZEN, UNLABELED, Flags, Floats, Integers
from wuglab.data.boards import Board
from wuglab.data.space import Space, as_table
from wuglab.errors import InputError, listed
from wuglab.learners.inputs import label_codes, one_sequence
from wuglab.learners.spec import AnySpec, as_any_model, as_model
from wuglab.simulation.boards import sorter_for

_OWN = "model__"


class _Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    model: AnySpec
    unlabeled: Any
    space: Space | None
    random_state: Any

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With `deep`, the model's own parameters too, as `model__name`."""
        own: dict[str, Any] = super().get_params(deep=False)
        model = self._parsed() if deep else None
        return own | {
            _OWN + name: getattr(model, name) for name in getattr(model, "parameters", ())
        }

    def set_params(self, **params: Any) -> Self:
        """A model is frozen, so `model__name` replaces it with a changed copy."""
        nested = {name.removeprefix(_OWN): params.pop(name) for name in [*params] if _OWN in name}
        super().set_params(**params)
        if nested:
            model = as_any_model(self.model)
            changed = {n: v for n, v in nested.items() if v is not getattr(model, n, self)}
            self.model = model.replace(**changed) if changed else self.model
        return self

    def _parsed(self) -> Any:
        try:
            return as_any_model(self.model)
        except InputError:
            return None  # scikit-learn wants to hear of it in fit, and no sooner

    def __sklearn_tags__(self) -> Any:
        tags, model = super().__sklearn_tags__(), self._parsed()
        tags.input_tags.allow_nan = model is not None and model.takes_missing_values
        return tags

    def predict(self, X: Any) -> Any:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the labeled rows."""
        y = self._column(y)
        known = self._labeled(y)
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        truth = np.array(y[known].tolist())
        return float(accuracy_score(truth, self.predict(X)[known], sample_weight=weights))

    def _items(self, X: Any, reset: bool) -> Floats:
        finite = "allow-nan" if as_any_model(self.model).takes_missing_values else True
        numbers = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=finite)
        items: Floats = as_table(numbers, np.float64)
        return items

    def _column(self, y: Any) -> Any:
        if y is None:
            raise InputError("This classifier requires y to be passed, but the target y is None.")
        # As objects, or NumPy would turn the marker in a list of names into text.
        mixed = isinstance(y, list | tuple) and any(isinstance(label, str) for label in y)
        return column_or_1d(np.array(y, dtype=object) if mixed else y, warn=True)

    def _labeled(self, y: Any) -> Flags:
        missing = pd.isna(y)
        if pd.isna(self.unlabeled):
            return ~missing
        if missing.any():
            raise InputError(f"y contains NaN or None, and unlabeled={self.unlabeled!r}.")
        text = y.dtype.kind == "U"  # such an array can hold the marker only as text
        return np.asarray(y != (str(self.unlabeled) if text else self.unlabeled))

    def _trials(self, X: Any, y: Any, classes: Any, first: bool) -> tuple[Floats, Integers]:
        """The first ones also set the classes, the space and the seed."""
        y, items = self._column(y), self._items(X, first)
        check_consistent_length(items, y)
        known = self._labeled(y)
        names = np.array(y[known].tolist()) if y.dtype == object else y[known]
        check_classification_targets(names)
        if first:
            given: Any = classes if self.space is None else self.space.categories
            self._begin(items, np.unique(names if given is None else given))
        codes = np.full(len(y), UNLABELED)
        codes[known] = label_codes(names, self.space_.categories)[0]
        return items, codes

    def _begin(self, items: Floats, classes: Any) -> None:
        self.classes_ = classes[self._labeled(classes)]
        categories = tuple(self.classes_.tolist())
        if len(categories) < 2:
            raise InputError(
                f"Two classes are needed; there is {len(categories)} class ({listed(categories)}). "
                f"Rows labeled {self.unlabeled!r} count as unlabeled."
            )
        space = (
            self.space or one_sequence(items, [None] * len(items), None, categories, None)[0].space
        )
        if len(space.features) != items.shape[1]:
            raise InputError(f"X has {items.shape[1]} features, and the space is {space}.")
        if self.space is None and hasattr(self, "feature_names_in_"):
            pairs = zip(space.features, self.feature_names_in_, strict=True)
            space = replace(space, features=tuple(own._replace(name=name) for own, name in pairs))
        self.space_ = space
        self._columns = [space.categories.index(name) for name in categories]
        self._seed = int(check_random_state(self.random_state).randint(2**31))


class LearnerClassifier(_Classifier):
    """A trial-by-trial model. It learns the rows in order, and predicts without learning.

    >>> learner = LearnerClassifier("exemplar(bandwidth=0.6)").fit([[-1], [1], [0.2]], [0, 1, -1])
    >>> learner.predict_proba([[0.1]]).round(3)
    array([[0.288, 0.712]])
    """

    def __init__(
        self,
        model: AnySpec = "exemplar",
        *,
        unlabeled: Any = -1,
        space: Space | None = None,
        random_state: Any = 0,
    ) -> None:
        self.model, self.unlabeled = model, unlabeled
        self.space, self.random_state = space, random_state

    def fit(self, X: Any, y: Any) -> Self:
        return self._learn(X, y, None, True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Without a `space`, the first rows set the features' ranges, and so every default."""
        return self._learn(X, y, classes, not hasattr(self, "learner_"))

    def _learn(self, X: Any, y: Any, classes: Any, first: bool) -> Self:
        items, labels = self._trials(X, y, classes, first)
        if first:
            model = as_model(self.model)
            model.require_no_repetition("a classifier, whose predictions follow no response")
            space = self.space or self.space_.noting_labeled(items, labels)
            self.learner_ = model.start(space, self._seed)
        self.learner_.model.carry_on(self.learner_, items, labels)
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self, "learner_")
        items, model = self._items(X, False), self.learner_.model
        beliefs = model.carry_on(self.learner_, items, np.full(len(items), FROZEN))
        return model.response_rule(self.space_).apply(beliefs)[:, self._columns]


class SorterClassifier(_Classifier):
    """A model of a whole board. New rows join the board as unlabeled items, all at once.

    >>> chain = [[0], [1], [2], [3], [4], [6.5]]
    >>> SorterClassifier("harmonic(radius=1.2)").fit(chain, [0, -1, -1, -1, -1, 1]).transduction_
    array([0, 0, 0, 0, 0, 1])
    """

    def __init__(
        self,
        model: AnySpec = "gp",
        *,
        unlabeled: Any = -1,
        space: Space | None = None,
        random_state: Any = 0,
    ) -> None:
        self.model, self.unlabeled = model, unlabeled
        self.space, self.random_state = space, random_state

    def fit(self, X: Any, y: Any) -> Self:
        return self._sort(*self._trials(X, y, None, True))

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Adds the rows to the board, and sorts all of it again."""
        if not hasattr(self, "board_"):
            return self._sort(*self._trials(X, y, classes, True))
        items, labels = self._trials(X, y, classes, False)
        return self._sort(
            np.vstack([self.board_.items, items]), np.append(self.board_.labels, labels)
        )

    def _sort(self, items: Floats, labels: Integers) -> Self:
        self.board_ = Board(self.space_, items.copy(), labels)
        self.label_distributions_ = self._probabilities(self.board_)
        self.transduction_ = self.classes_[self.label_distributions_.argmax(axis=1)]
        return self

    def _probabilities(self, board: Board) -> Floats:
        sorter = sorter_for(as_any_model(self.model))
        return sorter.sort(board, self._seed).probabilities[:, self._columns]

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self, "board_")
        asked, (space, items, labels, _) = self._items(X, False), self.board_
        # An item that is on the board already is not added again. Sorting makes order irrelevant.
        distinct, first, rows = np.unique(
            np.vstack([items, asked]), axis=0, return_index=True, return_inverse=True
        )
        new = first >= len(items)
        places = np.where(new, len(items) + np.cumsum(new) - 1, first)[rows[len(items) :]]
        if not new.any():
            return self.label_distributions_[places]
        labels = np.append(labels, np.full(new.sum(), UNLABELED))
        return self._probabilities(Board(space, np.vstack([items, distinct[new]]), labels))[places]
