"""Stray values and people below chance, in simulated data whose faults are known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wuglab
from wuglab.analysis.soundness import below_chance, stray_values
from wuglab.data.reading import read_trials

SWAP = {"A": "B", "B": "A"}


def with_values(x, people=40):
    participant = np.arange(len(x)) * people // len(x)
    return pd.DataFrame({"participant": participant, "x": x, "label": np.resize([*"AB"], len(x))})


def ordinary(seed=0, rows=4000):
    return np.random.default_rng(seed).uniform(-2, 2, rows)


@given(st.integers(0, 999), st.sampled_from([9999, -999, 50]), st.integers(1, 4), st.booleans())
def test_the_rows_of_a_few_far_values_are_named(seed, value, count, binary):
    x = 1.0 * (ordinary(seed) > 0) if binary else ordinary(seed)
    rows = np.random.default_rng(seed).choice(len(x), count, replace=False)
    x[rows] = value
    for options in ({}, {"range": (-2, 2)}):
        (sentence,) = stray_values(read_trials(with_values(x), **options))
        assert sentence.count(" row ") == count
        assert all(f"{value} in table 1, row {row + 1}" in sentence for row in rows)
    assert not stray_values(read_trials(with_values(x), range=(-1000, 10_000)))


def test_a_missing_value_code_and_one_persons_other_units_are_strays():
    coded, rescaled = ordinary(), ordinary()
    coded[:1200:40], coded[5] = -999, np.nan
    rescaled[:100] *= 1000
    assert "25 more rows" in stray_values(read_trials(with_values(coded)))[0]
    assert len(stray_values(read_trials(with_values(rescaled)))) == 1


def test_a_stray_counts_even_if_its_owner_has_nothing_to_score():
    frame = with_values(np.append(9999, ordinary()[1:]))
    frame["response"] = frame["label"].where(frame["participant"] > 0)
    assert "nothing to score" in stray_values(read_trials(frame).of_responders())[0]


@given(st.integers(0, 999))
def test_skewed_sparse_rare_and_constant_features_have_no_strays(seed):
    rng = np.random.default_rng(seed)
    for x in (
        rng.lognormal(0, 1.5, 4000),
        rng.exponential(1, 4000) * (rng.random(4000) < 0.03),
        np.where(rng.random(4000) < 0.005, rng.uniform(1, 2, 4000), rng.uniform(0, 0.01, 4000)),
        1.0 * (np.arange(4000) == seed),
        np.zeros(4000),
    ):
        assert not stray_values(read_trials(with_values(x)))


def test_anchors_that_everyone_sees_are_no_strays_and_hide_none():
    x = ordinary()
    x[::100], x[1::100] = -100, 100
    assert not stray_values(read_trials(with_values(x)))
    assert not stray_values(read_trials(with_values(x), range=(-2, 2)))
    x[7] = 9999
    assert stray_values(read_trials(with_values(x)))[0].startswith("x is 9999 in table 1, row 8, ")


@pytest.mark.parametrize("model", ["prototype(lapse=0.05)", "exemplar"])
def test_swapped_responses_are_found_from_ten_labels_and_the_unlabeled_trials(model):
    frame = wuglab.simulate("test-item-order", model, participants=20, seed=11)
    swapped = frame["response"].astype(object).map(SWAP)
    assert below_chance(read_trials(frame)) == []
    assert len(below_chance(read_trials(frame.assign(response=swapped)))) >= 38
    some = frame["participant"].unique()[::2]
    half = swapped.where(frame["participant"].isin(some), frame["response"].astype(object))
    found = below_chance(read_trials(frame.assign(response=half)))
    assert set(found) <= set(some)
    assert len(found) >= 12


@pytest.mark.parametrize(("repetition", "bias"), [(0, 0), (3, 0), (0, 2)])
def test_guessers_are_rarely_named_even_if_they_repeat_themselves(repetition, bias):
    rng, studies = np.random.default_rng(5), []
    design = pd.DataFrame(
        {
            "participant": np.arange(40).repeat(91),
            "x": np.tile(np.append([-2, 2] * 5, np.linspace(-2, 2, 81)), 40),
            "label": ([*"AB"] * 5 + [None] * 81) * 40,
        }
    )
    for _ in range(30):
        leaning, chose = rng.normal(0, bias, 40), [rng.random(40) < 0.5]
        for _ in range(90):
            chose.append(rng.logistic(size=40) < leaning + repetition * (2 * chose[-1] - 1))
        responses = np.where(np.transpose(chose).ravel(), "B", "A")
        studies.append(bool(below_chance(read_trials(design.assign(response=responses)))))
    assert sum(studies) <= 3


def test_reversed_or_probabilistic_labels_and_arbitrary_names_put_no_one_below_chance():
    rng, trial = np.random.default_rng(0), np.tile(np.arange(200), 20)
    frame = with_values(ordinary(), 20).assign(label=None)
    side = pd.Series(np.where(frame["x"] > 0, "B", "A"))
    reversal = frame.assign(
        label=side.where(trial < 40, side.map(SWAP)).where(trial < 50),
        response=side.where(trial < 45, side.map(SWAP)),
    )
    weather = frame.assign(label=side.where(rng.random(4000) < 0.6, side.map(SWAP)), response=side)
    unsupervised = frame.assign(truth=side, response=side.map(SWAP))
    for each in (reversal, weather, unsupervised):
        assert below_chance(read_trials(each)) == []


def test_chance_is_among_the_categories_offered():
    rng = np.random.default_rng(0)
    frame = with_values(ordinary(), 10).assign(label=rng.integers(5, size=4000))
    frame["response"] = (frame["label"] + rng.integers(frame["participant"] == 3, 5)) % 5
    assert below_chance(read_trials(frame)) == ["3"]


def test_check_shows_both():
    frame = with_values(np.append(9999, ordinary()[1:]))
    frame["response"] = frame["label"].where(frame["participant"] != 7, frame["label"].map(SWAP))
    frame = frame.sample(frac=1, random_state=0).sort_values("participant", kind="stable")
    found = wuglab.check(frame)
    assert found.ok
    assert "x is 9999" in repr(found)
    assert "1 of 40 participants are reliably below chance: 7." in repr(found)


def test_every_public_table_passes(shared):
    for path in (shared / "data" / "benchmark").glob("*.csv.gz"):
        trials = read_trials(path)
        assert stray_values(trials) == []
        assert len(below_chance(trials)) < len(trials.participants) / 5
