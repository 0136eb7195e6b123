"""The semi-supervised exemplar model: Gibson 2015, Algorithm 1 and section 4.2."""

from typing import Any

import numpy as np

from wuglab.data.arrays import Floats
from wuglab.learners.layout import Layout
from wuglab.learners.online.distance import Distance
from wuglab.learners.online.prior import PseudoItems
from wuglab.learners.online.summed_similarity import Memory, SummedSimilarity
from wuglab.learners.parameters import parameter
from wuglab.learners.vector_math import LOG2_E


class Exemplar(SummedSimilarity, PseudoItems):
    """Remembers every item, and weighs the remembered labels by Gaussian similarity.

    >>> Exemplar(bandwidth=0.6).run([-1, 1, 0.2, 0.1], ["a", "b", None, None]).round(3)
    array([[0.5  , 0.5  ],
           [1.   , 0.   ],
           [0.248, 0.752],
           [0.288, 0.712]])
    """

    name = "exemplar"

    bandwidth: Any = parameter(
        0.15, "h: width of the similarity kernel", search=(0.005, 4), log=True, unit="length"
    )

    def unused(self) -> dict[str, str]:
        return super().unused() | self.without_knowledge("prior_count", "prior_scale")

    def lay_out(self, layout: Layout) -> Memory:
        bandwidth, prior = layout.values("bandwidth"), None
        if layout.has("category_means"):
            # The kernel averaged over a Gaussian cloud of pseudo-items is a wider, lower kernel.
            width = np.hypot(bandwidth, layout.values("prior_scale"))
            lower = np.log2(width / bandwidth).sum(axis=1)
            prior = self.prior(layout, _gaussian(layout, width), lower)
        return self.memory(layout, _gaussian(layout, bandwidth), prior, np.zeros(1))


def _gaussian(layout: Layout, width: Floats) -> Distance:
    return Distance(layout.setting(LOG2_E / 2 / width**2), True, None, None, False)
