"""Finishing the search of a model that makes hard choices, whose slopes can be zero or mislead."""

import numpy as np

from wuglab.fitting.ascent import Peak
from wuglab.fitting.trials.surface import TrialSurface

_POPULATION = 16
_GENERATIONS, _FOR_EACH_AXIS = 10, 5
_RULE_SHARE = 0.3  # of the learner's first steps, taken by the response rule


def evolved(surface: TrialSurface, start: Peak, reach: float, seed: int) -> Peak:
    """CMA-ES over the learner's parameters, with those of the rule that trade off against them."""
    from cmaes import CMA

    learner = surface.coordinates.learner_axes
    axes = [
        place
        for place, axis in enumerate(surface.coordinates.axes)
        if place < learner or axis.name in ("determinism", "lapse")
    ]
    # CMA-ES needs two dimensions, so a spare one that moves nothing comes last.
    widths = np.append(np.where(np.array(axes) < learner, 1, _RULE_SHARE), _RULE_SHARE)
    search = CMA(
        np.append(start.point[axes], 0.5),
        reach,
        seed=seed % 2**32,
        population_size=_POPULATION,
        cov=np.diag(widths**2),
    )
    surface, best = surface.settled_at(start.point), start
    for _ in range(_GENERATIONS + _FOR_EACH_AXIS * len(axes)):
        asked = np.array([search.ask() for _ in range(_POPULATION)])
        points = np.tile(start.point, (_POPULATION, 1))
        points[:, axes] = asked[:, :-1].clip(0, 1)
        heights = np.array(
            [
                surface.evaluate(point, odds[None], surface.modes).by_person.sum()
                + surface.prior(point)[0]
                for point, odds in zip(points, surface.odds.each(points[:, :learner]), strict=True)
            ]
        )
        outside = ((asked[:, :-1] - points[:, axes]) ** 2).sum(axis=1)
        search.tell(list(zip(asked, 100 * outside - heights, strict=True)))
        if heights.max() > best.height:
            best = Peak(points[heights.argmax()], float(heights.max()))
    return surface.with_learner_fixed().climb(best.point)
