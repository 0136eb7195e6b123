"""The co-training policy for two partners: Gibson 2015, Algorithm 6, as a pure state machine.

Partners are 0 and 1. Cards and bins are numbered from 0, and rounds from 1.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import NamedTuple, Self

from wuglab.data.arrays import UNLABELED
from wuglab.data.seeds import checked_seed, derived_seed
from wuglab.errors import InputError

PARTNERS = (0, 1)


class IllegalMove(InputError):
    """A move that the rules refuse. The state is as it was."""


class Move(NamedTuple):
    partner: int
    card: int
    bin: int


class Placement(NamedTuple):
    """Where a card ended up. `by` holds the partners who chose that bin for it."""

    card: int
    bin: int
    round: int
    by: tuple[int, ...]
    coin: int | None = None  # in a conflict, the partner who won the toss

    @property
    def picked_by(self) -> tuple[int, ...]:
        return self.by if self.coin is None else PARTNERS


@dataclass(frozen=True, slots=True)
class Pair:
    """A board that two partners sort in rounds. Make one with `start`; `move` returns the next.

    >>> pair = Pair.start([0, 1, -1, -1, -1], bins=2).move(0, card=2, bin=0)
    >>> pair.owed(0), pair.owed(1), pair.piles
    (0, 1, (0, 1, -1, -1, -1))
    >>> pair = pair.move(1, card=3, bin=1).move(1, card=4, bin=1).move(0, card=4, bin=1)
    >>> pair.finished, pair.piles, pair.placements[-1]
    (True, (0, 1, 0, 1, 1), Placement(card=4, bin=1, round=2, by=(0, 1), coin=None))
    >>> Pair.start(pair.pins, bins=2).replay(pair.moves) == pair
    True
    """

    pins: tuple[int, ...] = field(repr=False)
    bins: int
    speed: int
    seed: int
    #: Each card's bin, or UNLABELED. Only finished rounds show here, so both partners may see it.
    piles: tuple[int, ...] = field(repr=False)
    remaining: int
    round: int = 1
    #: This round's moves. Each is hidden from the other partner until the round ends.
    pending: tuple[Move, ...] = ()
    moves: tuple[Move, ...] = field(default=(), repr=False)
    placements: tuple[Placement, ...] = field(default=(), repr=False)

    @classmethod
    def start(cls, pins: Iterable[int], bins: int, speed: int = 1, seed: int = 0) -> Self:
        """`pins` has each card's bin, or UNLABELED for a card that is to be sorted."""
        for name, value, least in (("bins", bins, 2), ("speed", speed, 1)):
            if not _is_whole(value) or value < least:
                raise InputError(f"{name} must be a whole number, at least {least}, not {value!r}.")
        pins = tuple(pins)
        for card, pin in enumerate(pins):
            if not _is_whole(pin) or not UNLABELED <= pin < bins:
                raise InputError(f"Card {card} is pinned to {pin!r}; bins are 0 to {bins - 1}.")
        pins = tuple(map(int, pins))
        return cls(pins, int(bins), int(speed), checked_seed(seed), pins, pins.count(UNLABELED))

    @property
    def finished(self) -> bool:
        return self.remaining == 0

    def owed(self, partner: int) -> int:
        """How many cards a partner has yet to place this round. At 0 they wait."""
        if not _is_whole(partner) or partner not in PARTNERS:
            raise IllegalMove(f"There is no partner {partner!r}; they are 0 and 1.")
        made = [move.partner for move in self.pending].count(partner)
        return min(self.speed, self.remaining) - made

    def move(self, partner: int, card: int, bin: int) -> Self:
        """The state after one pick, or IllegalMove. The round ends with its last pick."""
        owed = self.owed(partner)
        if not _is_whole(card) or not 0 <= card < len(self.pins):
            raise IllegalMove(f"There is no card {card!r}.")
        if not _is_whole(bin) or not 0 <= bin < self.bins:
            raise IllegalMove(f"There is no bin {bin!r}.")
        if self.pins[card] != UNLABELED:
            raise IllegalMove(f"Card {card} is pinned.")
        if self.piles[card] != UNLABELED or any(
            made.card == card and made.partner == partner for made in self.pending
        ):
            raise IllegalMove(f"Card {card} is already placed.")
        if not owed:
            raise IllegalMove(f"Partner {partner} must wait for the other to finish this round.")
        move = Move(int(partner), int(card), int(bin))
        pending, moves = (*self.pending, move), self.moves + (move,)  # noqa: RUF005 (one copy)
        if len(pending) < 2 * min(self.speed, self.remaining):
            return replace(self, pending=pending, moves=moves)
        placed, piles = self._settled(pending), list(self.piles)
        for placement in placed:
            piles[placement.card] = placement.bin
        return replace(
            self,
            piles=tuple(piles),
            remaining=self.remaining - len(placed),
            round=self.round + 1,
            pending=(),
            moves=moves,
            placements=self.placements + placed,
        )

    def replay(self, moves: Iterable[Iterable[int]]) -> Self:
        """The state after a log of (partner, card, bin). Coins fall as they did the first time."""
        for move in moves:
            self = self.move(*move)
        return self

    def _settled(self, moves: tuple[Move, ...]) -> tuple[Placement, ...]:
        """Partner 0's cards come first, so that nothing depends on who was quicker."""
        picks = [{move.card: move.bin for move in moves if move.partner == p} for p in PARTNERS]
        placed = []
        for number, card in enumerate(picks[0] | picks[1]):
            by, coin = tuple(partner for partner in PARTNERS if card in picks[partner]), None
            if by == PARTNERS and picks[0][card] != picks[1][card]:
                # It picks a partner and ignores the card's number, so renumbering changes nothing.
                coin = derived_seed(self.seed, "coin", self.round, number) % 2
                by = (coin,)
            placed.append(Placement(card, picks[by[0]][card], self.round, by, coin))
        return tuple(placed)


def _is_whole(value: object) -> bool:
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))
