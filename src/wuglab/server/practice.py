"""The two practice boards. The animals are wuglab's own line drawings."""

import base64
from typing import Any

# From fish to mammal. A swimmer is (length, depth, fin, snout, stripes), and a walker is
# (length, depth, legs, snout, ears, tail's length, tail's width).
_SWIMMERS = [
    *((50, 20, 7, 0, 3), (44, 21, 12, 0, 0), (56, 17, 11, 2, 4), (62, 12, 6, 2, 0)),
    *((66, 13, 7, 4, 0), (64, 15, 9, 1, 0), (66, 8, 5, 8, 2), (62, 17, 13, 4, 0)),
    *((52, 10, 19, 22, 0), (68, 12, 20, 6, 0), (62, 13, 13, 11, 0), (74, 21, 3, 0, 0)),
    *((64, 19, 0, 0, 0), (58, 14, 0, 4, 0)),
]
_WALKERS = [
    *((44, 8, 7, 3, 2, 20, 4), (42, 14, 6, 3, 3, 18, 10), (48, 17, 10, 5, 7, 6, 2)),
    *((38, 9, 18, 1, 8, 20, 3), (38, 9, 17, 8, 10, 21, 8), (52, 9, 7, 9, -12, 13, 2)),
]
_FISH, _PINNED_ENDS = 10, (0, 19)
_SIZES = (24, 48, 80)


def animals(words: dict[str, str]) -> dict[str, Any]:
    """Gibson 2015, section 6.2. The shark and the dolphin light up together, which misleads."""
    shapes = [_swimmer(*each, place < _FISH) for place, each in enumerate(_SWIMMERS)]
    shapes += [_walker(*each) for each in _WALKERS]
    truth = [int(place >= _FISH) for place in range(len(shapes))]
    names = [name.strip() for name in words["animals"].split(",")]
    return {
        "free": False,
        "bins": [words["fish"], words["mammal"]],
        "names": names,
        "captions": names,
        "pins": [each if place in _PINNED_ENDS else -1 for place, each in enumerate(truth)],
        "truth": truth,
        "edges": [[place, place + 1] for place in range(len(shapes) - 1)],
        "pictures": [*map(_picture, shapes)],
    }


def shapes() -> dict[str, Any]:
    """Vong, Perfors and Navarro's sample trial."""
    drawn = [f'<path d="M{50 - s / 2} {50 - s / 2}h{s}v{s}h{-s}z"/>' for s in _SIZES]
    drawn += [f'<path d="M50 {50 - s / 2}l{s / 2} {s}h{-s}z"/>' for s in _SIZES]
    sizes = ("small", "medium", "large")
    return {
        "free": True,
        "bins": [],
        "names": [f"{size} {shape}" for shape in ("square", "triangle") for size in sizes],
        "captions": [""] * len(drawn),
        "pins": [-1] * len(drawn),
        "truth": [-1] * len(drawn),
        "edges": [],
        "pictures": [_picture(each, "#b9c2cc") for each in drawn],
    }


def is_sensible(piles: list[int]) -> bool:
    """Whether the shapes were sorted by shape, or by size with or without a middle pile."""
    squares, triangles = piles[:3], piles[3:]
    by_shape = len(set(squares)) == len(set(triangles)) == 1 and squares != triangles
    return by_shape or (squares == triangles and squares[0] != squares[2])


def _swimmer(length: int, depth: int, fin: int, snout: int, stripes: int, fish: bool) -> str:
    nose = 50 + (length + 14 - snout) / 2
    rear, middle = nose - length, nose - length * 0.42
    tail = "l-13 -14l4 14l-4 14z" if fish else "q-6 -9 -14 -5l7 5l-8 3q9 4 15 -3z"
    lines = [f"M{middle + 9 * (n - 1.5)} {50 - depth * 0.75}v{depth * 1.5}" for n in range(stripes)]
    lines += [f"M{nose - 15} {50 - depth / 3}q-3 {depth / 3} 0 {depth * 0.66}"] * fish
    outlines = [
        f"M{rear + 1} 50{tail}",
        f"M{middle - 10} {53 - depth}l{fin / -8} {-fin - 1}q12 3 20 {fin + 1}z" * bool(fin),
        f"M{nose - 3} 48l{snout + 3} 3l{-snout - 3} 2z" * bool(snout),
        f"M{rear} 50Q{middle} {50 - depth * 1.7} {nose - 4} {50 - depth / 2}Q{nose + 4} 50 "
        f"{nose - 4} {50 + depth / 2}Q{middle} {50 + depth * 1.7} {rear} 50z",
        f"M{middle + 4} {50 + depth / 2}l-9 {6 if fish else 12}l1 {-7 if fish else -11}",
    ]
    return _paths(outlines + lines) + _eye(nose - 7, 50 - depth / 5)


def _walker(
    length: int, depth: int, legs: int, snout: int, ears: int, tail: int, bushy: int
) -> str:
    rear, front, level = 48 - length / 2, 48 + length / 2, 56 - legs / 2
    x, y = front + 3, level - depth * 0.7
    feet = (rear + 6, rear + 13, front - 15, front - 8)
    behind = [f"M{at} {level}v{depth + legs}h5v{-depth - legs}" for at in feet]
    behind.append(f"M{rear + 3} {level}q{-tail / 2} {-bushy - 4} {-tail} -2q8 {bushy + 2} {tail} 4")
    head = f"M{x - 8} {y}a8 8 0 0 1 15 -4l{snout + 2} 5l-1 4l{-snout - 3} 2a8 8 0 0 1 -13 -7z"
    body = f'<ellipse cx="48" cy="{level}" rx="{length / 2}" ry="{depth}"/>'
    ear = f"M{x - 6} {y - 5}l1 {-ears - 1}l5 {ears - 1}"
    return _paths(behind) + body + _paths([head, ear]) + _eye(x + 3, y - 2)


def _paths(outlines: list[str]) -> str:
    return "".join(f'<path d="{each}"/>' for each in outlines if each)


def _eye(x: float, y: float) -> str:
    return f'<circle cx="{x}" cy="{y}" r="0.9" fill="#222"/>'


def _picture(shapes: str, fill: str = "#fff") -> str:
    svg = (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 100 100" width="100" height="100" '
        f'fill="{fill}" stroke="#222" stroke-width="1.4" stroke-linejoin="round">{shapes}</svg>'
    )
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
