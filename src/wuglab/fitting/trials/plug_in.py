"""Direct estimates of parameters that have too many values to search."""

import warnings
from dataclasses import replace

import numpy as np

from wuglab.data.arrays import Floats
from wuglab.fitting.trial_responses import People
from wuglab.learners.coordinates import Coordinates

_INVERSE_PENALTY = 10.0  # on slopes, in units of each feature's range


def plugged_in(coordinates: Coordinates, names: tuple[str, ...], people: People) -> Coordinates:
    """With these parameters held at what the responses alone suggest."""
    if not names:
        return coordinates
    values = _logistic_fit(people) if "slopes" in names else {names[0]: people.response_means()}
    return replace(coordinates, model=coordinates.model.replace(**values), plugged_in=names)


def _logistic_fit(people: People) -> dict[str, Floats]:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    space, categories = people.space, len(people.space.categories)
    items = np.nan_to_num((people.sequences.items[people.scored] - space.middle) / space.span)
    # One more response of each kind at the middle, so that every category has a curve.
    items = np.vstack([items, np.zeros((categories, items.shape[1]))])
    responses = np.append(people.responses[people.scored], np.arange(categories))
    with warnings.catch_warnings():
        # Stopping early only shrinks the slopes a little more, and determinism is fitted next.
        warnings.simplefilter("ignore", ConvergenceWarning)
        found = LogisticRegression(C=_INVERSE_PENALTY, max_iter=60).fit(items, responses)
    slopes, offsets = found.coef_, found.intercept_
    if categories > 2:
        slopes, offsets = slopes[1:] - slopes[0], offsets[1:] - offsets[0]
    return {"slopes": slopes / space.span, "offsets": offsets}
