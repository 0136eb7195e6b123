"""The nested rectangles of Vong, Perfors and Navarro's free-sorting study."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal

from PIL import Image
from pydantic import Field

from wuglab.data.space import Space
from wuglab.errors import InputError
from wuglab.stimuli.boxes import box, grey_picture
from wuglab.stimuli.drawn import Bounds, Dimension, Drawn, Look, Size


class Rectangles(Drawn):
    """A white rectangle with a grey one in its bottom-right corner.

    Lengths are measured inside the black outline, which is one pixel wide.
    """

    bounds_depend_on: ClassVar[str] = "stimulus.size, stimulus.width or stimulus.thickness"

    kind: Literal["rectangles"] = "rectangles"
    """Nested rectangles."""
    size: Size = 80
    """The picture's width and height, in pixels."""
    height: Dimension = (25.0, 65.0)
    """The white rectangle's height, in pixels."""
    length: Dimension = (10.0, 50.0)
    """The grey rectangle's length, in pixels."""
    width: Annotated[int, Field(ge=2)] = 60
    """The white rectangle's width, in pixels."""
    thickness: Annotated[int, Field(ge=1)] = 10
    """The grey rectangle's height, in pixels."""

    def check(self, space: Space, folder: Path) -> None:
        for name, pixels in ("width", self.width), ("thickness", self.thickness):
            if pixels > self.size - 2:
                raise InputError(
                    f"stimulus.{name} is {pixels}. Keep it to {self.size - 2} or less, "
                    "or raise stimulus.size."
                )
        super().check(space, folder)

    def bounds(self) -> Bounds:
        return {"height": (self.thickness, self.size - 2), "length": (0, self.width)}

    def picture(self, look: Look) -> Image.Image:
        # On whole pixels, so that only an edge that carries a fraction is ever soft.
        right, bottom = (self.size + self.width) // 2, -(-(self.size + look["height"]) // 2)
        left, top = right - self.width, bottom - look["height"]
        outer = box(self.size, left - 1, top - 1, right + 1, bottom + 1)
        outline = outer - box(self.size, left, top, right, bottom)
        bar = box(self.size, right - look["length"], bottom - self.thickness, right, bottom)
        return grey_picture(1 - outline - 0.45 * bar)
