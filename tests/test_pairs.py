"""Algorithm 6's state machine, against its rules written out plainly."""

import copy
import random
import subprocess
import sys

import pytest

from wuglab.design.pairs import IllegalMove, Move, Pair, Placement
from wuglab.errors import InputError

PINS = [0, 1, -1, -1, -1, -1, -1]


def test_a_round_shows_only_when_both_have_finished():
    pair = Pair.start(PINS, 2, speed=2).replay([(1, 5, 1), (0, 2, 0), (1, 4, 1)])
    assert (pair.owed(0), pair.owed(1), pair.round) == (1, 0, 1)
    assert (pair.piles, pair.placements) == (tuple(PINS), ())
    pair = pair.move(0, 4, 1)
    assert pair.placements == (
        Placement(2, 0, 1, (0,)),
        Placement(4, 1, 1, (0, 1)),
        Placement(5, 1, 1, (1,)),
    )
    assert (pair.piles, pair.round, pair.remaining) == ((0, 1, 0, -1, 1, 1, -1), 2, 2)


@pytest.mark.parametrize(
    ("move", "reason"),
    [
        ((0, 5, 0), "must wait"),
        ((1, 0, 0), "pinned"),
        ((1, 2, 0), "already placed"),
        ((1, 7, 0), "no card"),
        ((1, -1, 0), "no card"),
        ((1, 5.0, 0), "no card"),
        ((1, "5", 0), "no card"),
        ((1, 5, 2), "no bin"),
        ((1, 5, -1), "no bin"),
        ((1, 5, True), "no bin"),
        ((2, 5, 0), "no partner"),
        ((None, 5, 0), "no partner"),
    ],
)
def test_an_illegal_move_changes_nothing(move, reason):
    pair = Pair.start(PINS, 2).replay([(0, 2, 0), (1, 3, 1), (0, 4, 0)])
    before = copy.deepcopy(pair)
    with pytest.raises(IllegalMove, match=reason):
        pair.move(*move)
    assert pair == before


def test_a_state_is_frozen():
    with pytest.raises(AttributeError):
        Pair.start(PINS, 2).round = 2


@pytest.mark.parametrize(
    "arguments", [(PINS, 1), (PINS, 2, 0), (PINS, 2, 1.5), (PINS, 2, 1, -1), ([2], 2), ([None], 2)]
)
def test_a_bad_start_is_refused(arguments):
    with pytest.raises(InputError):
        Pair.start(*arguments)


def test_a_conflict_gets_a_fair_logged_coin_whoever_was_quicker():
    moves, coins = [(0, 2, 1), (1, 2, 0)], []
    for seed in range(400):
        start = Pair.start(PINS, 2, seed=seed)
        (placed,) = start.replay(moves).placements
        assert start.replay(moves[::-1]).placements == (placed,)
        assert (placed.bin, placed.by, placed.picked_by) == (
            1 - placed.coin,
            (placed.coin,),
            (0, 1),
        )
        coins.append(placed.coin)
    assert 165 < sum(coins) < 235


@pytest.mark.parametrize("seed", range(40))
def test_random_play_follows_the_rules_and_replays(seed):
    rng = random.Random(seed)
    bins, speed = rng.randint(2, 4), rng.randint(1, 4)
    pins = [rng.choice([-1, -1, rng.randrange(bins)]) for _ in range(rng.randint(1, 14))]
    pair = start = Pair.start(pins, bins, speed, seed)
    left, picks, log, number = {c for c, pin in enumerate(pins) if pin < 0}, [{}, {}], [], 1
    while left:
        who, card, bin = rng.randrange(2), rng.randint(-1, len(pins)), rng.randint(0, bins)
        quota = min(speed, len(left))
        if not (card in left - set(picks[who]) and bin < bins and len(picks[who]) < quota):
            with pytest.raises(IllegalMove):
                pair.move(who, card, bin)
            continue
        pair, picks[who][card] = pair.move(who, card, bin), bin
        log.append(Move(who, card, bin))
        assert start.replay(log) == pair
        if len(picks[0]) == len(picks[1]) == quota:
            placed = [each for each in pair.placements if each.round == number]
            assert sorted(each.card for each in placed) == sorted({*picks[0], *picks[1]})
            for each in placed:
                said = [mine.get(each.card) for mine in picks]
                assert each.by == tuple(p for p in (0, 1) if said[p] == each.bin) != ()
                assert (each.coin is not None) == (None not in said and said[0] != said[1])
                assert pair.piles[each.card] == each.bin
            left, picks, number = left - {*picks[0], *picks[1]}, [{}, {}], number + 1
    assert (pair.finished, pair.owed(0), pair.owed(1), pair.moves) == (True, 0, 0, tuple(log))
    assert all(pile == pin for pile, pin in zip(pair.piles, pins, strict=True) if pin >= 0)
    assert start == Pair.start(pins, bins, speed, seed)


def test_it_loads_without_numba():
    code = "import sys, wuglab.design.pairs; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
