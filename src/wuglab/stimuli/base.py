"""What every kind of stimulus can do."""

from abc import abstractmethod
from pathlib import Path
from typing import ClassVar

from PIL import Image

from wuglab.data.arrays import Floats
from wuglab.data.section import Section
from wuglab.data.space import Space


class Stimulus(Section):
    """The [stimulus] table of a study file.

    `items` is (n, features) in the data's units, a discrete feature as its level's position.
    `folder` holds the study file, and any files that it names.
    """

    continuous: ClassVar[bool] = True  # every point of the space has a picture, as a slider needs

    @abstractmethod
    def check(self, space: Space, folder: Path) -> None:
        """Raise InputError if this stimulus cannot show this space."""

    @abstractmethod
    def draw(self, items: Floats, space: Space, folder: Path) -> list[Image.Image]:
        """One picture an item, all of one size, and the same every time."""

    def require_showable(self, items: Floats, space: Space, folder: Path) -> None:
        """Raise InputError if some item has no picture, without drawing any."""
