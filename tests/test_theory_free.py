"""The theory-free predictor, on simulated people whose true likelihood is known."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from wuglab.data.reading import read_trials
from wuglab.data.trial_records import previous_responses
from wuglab.fitting import histories, theory_free
from wuglab.fitting.histories import Source, Stretches, Summaries
from wuglab.fitting.theory_free import heldout_predictions


def heldout_scores(*arguments):
    return heldout_predictions(*arguments).scores


def population(people, log_odds, seed=0, repetition=0.0, bias=0.0):
    """Their records, and the loss of the true probabilities."""
    rng = np.random.default_rng(seed)
    x = np.hstack([np.tile([-2, 2], (people, 5)), rng.uniform(-2, 2, (people, 81))])
    leaning, last, chose, logs = rng.normal(0, bias, people), 0, [], []
    for items in x.T:
        chances = expit(log_odds(items) + leaning + repetition * last)
        chose.append(rng.random(people) < chances)
        logs.append(np.log(np.where(chose[-1], chances, 1 - chances)))
        last = 2 * chose[-1] - 1
    frame = {
        "participant": np.arange(people).repeat(91),
        "x": x.ravel(),
        "label": ([0, 1] * 5 + [None] * 81) * people,
        "response": np.transpose(chose).ravel().astype(int),
    }
    return read_trials(pd.DataFrame(frame)).records, -np.mean(logs)


def folds_of(records):
    return [np.arange(len(records))[first::5] for first in range(min(5, len(records)))]


def loss(records):
    return -heldout_scores(records, folds_of(records), 0).sum() / (records.responses >= 0).sum()


def ragged(seed, lengths=(40, 7, 25)):
    """Guessers with several problems, of two or three categories, and gaps everywhere."""
    rng, runs = np.random.default_rng(seed), []
    for person in range(6):
        for number, (names, length) in enumerate(zip(["ABC", "DE", "FG"], lengths, strict=True)):
            labels, responses = rng.choice([*names, None], (2, length))
            x = np.where(
                rng.random((2, length)) < [[0], [0.1]], np.nan, rng.normal(size=(2, length))
            )
            columns = {"x1": x[0], "x2": x[1], "label": labels, "response": responses}
            runs.append(pd.DataFrame({"participant": person, "problem": number, **columns}))
    return read_trials(pd.concat(runs), categories=[*"ABCDEFG"]).records


def with_responses(records, responses):
    previous = previous_responses(responses, records.problem_starts)
    return replace(records, responses=responses, previous=previous)


@pytest.mark.parametrize(
    ("log_odds", "options", "slack"),
    [
        (lambda x: 4 * np.sin(2 * x), {}, 0.02),
        (lambda x: 2 * x, {"repetition": 3}, 0.015),
        (lambda x: x, {"bias": 2}, 0.045),  # the truth knows each person's bias from the start
    ],
    ids=["a warped axis", "repetition", "personal bias"],
)
def test_it_comes_near_the_true_loss_and_does_not_beat_it(log_odds, options, slack):
    records, true = population(40, log_odds, **options)
    assert true - 0.003 < loss(records) < true + slack


@pytest.mark.parametrize("people", [1, 2, 5, 40])
def test_it_is_hardly_worse_than_guessing_on_guessers(people):
    assert loss(population(people, np.zeros_like)[0]) == pytest.approx(np.log(2), abs=0.015)


def test_a_person_unlike_all_the_others_costs_little_more_than_guessing():
    records = population(5, lambda x: 30 * x)[0]
    contrary = np.where(np.arange(5 * 91) < 91, 1 - records.responses, records.responses)
    scores = heldout_scores(with_responses(records, contrary), folds_of(records), 0)
    assert scores[0] > -91 * np.log(2) - 2


def test_a_held_out_persons_responses_do_not_train_the_predictor():
    records = population(10, lambda x: 2 * x)[0]
    changed = with_responses(records, np.where(np.arange(910) < 91, 0, records.responses))
    before, after = (heldout_scores(each, folds_of(records), 0) for each in (records, changed))
    assert after[5] == before[5]  # who is in the same fold
    assert after[1] != before[1]


def test_the_probabilities_of_a_last_response_sum_to_one_over_those_offered():
    records = ragged(0)
    last = records.problem_starts[1] - 1
    assert records.choices[last] == 3
    scores = []
    for response in (-1, 0, 1, 2):
        responses = records.responses.copy()
        responses[last] = response
        scores.append(heldout_scores(with_responses(records, responses), folds_of(records), 0)[0])
    assert np.exp(np.array(scores[1:]) - scores[0]).sum() == pytest.approx(1, abs=1e-4)


@settings(max_examples=10)
@given(st.integers(0, 999), st.integers(0, 39))
def test_a_trial_is_summarised_from_its_item_and_its_own_problems_past(seed, row):
    records, other = ragged(seed), ragged(seed + 1)
    _, items, labels, _ = records.sequences
    responses, rows = (
        np.where(np.arange(len(items)) == row, 0, records.responses),
        np.arange(len(items)),
    )
    source = Source.of(with_responses(records, responses))
    altered = replace(
        with_responses(
            records, np.where(rows < row, responses, np.where(rows == row, 1, other.responses))
        ),
        sequences=records.sequences._replace(
            items=np.where(rows[:, None] <= row, items, other.sequences.items),
            labels=np.where(rows < row, labels, other.sequences.labels),
        ),
    )
    count = (responses[: row + 1] >= 0).sum()
    before, after = (
        Summaries.joined([*each.summaries(Stretches.of(each.records))]).only(slice(count))
        for each in (source, replace(source, records=altered))
    )
    for name in ("history", "item", "context"):
        assert_allclose(getattr(after, name), getattr(before, name), atol=1e-5)


@given(st.lists(st.integers(2, 3 * histories.LONGEST), min_size=3, max_size=3))
def test_stretches_score_every_trial_once(lengths):
    records = ragged(0, lengths)
    stretches, times = Stretches.of(records), np.zeros(len(records.responses))
    for new, end in zip(stretches.new, stretches.ends, strict=True):
        times[new:end] += 1
    assert (times[records.responses >= 0] == 1).all()
    assert stretches.lengths.max() <= histories.LONGEST


def test_trials_outside_the_training_sample_are_scored_too(monkeypatch):
    records, true = population(40, lambda x: 3 * x)
    whole = heldout_scores(records, folds_of(records), 0)
    monkeypatch.setattr(theory_free, "_SAMPLED_CELLS", 3000)
    sampled = heldout_scores(records, folds_of(records), 0)
    assert -sampled.mean() / 91 == pytest.approx(true, abs=0.02)
    assert np.corrcoef(whole, sampled)[0, 1] > 0.95


def test_jobs_can_be_sent_to_workers_and_give_the_same_scores():
    def elsewhere(job, items):
        return [pickle.loads(pickle.dumps(job))(pickle.loads(pickle.dumps(i))) for i in items]

    records = ragged(1)
    scores = heldout_scores(records, folds_of(records), 3)
    assert_array_equal(heldout_scores(records, folds_of(records), 3, elsewhere), scores)


def test_it_matches_boosted_trees_on_the_weather_task(shared):
    records = read_trials(shared / "data" / "benchmark" / "speekenbrink2010.csv.gz").records
    assert 0.44 < loss(records) < 0.478  # the trees' loss


def test_it_learns_among_a_hundred_categories():
    rng = np.random.default_rng(0)
    labels = rng.integers(100, size=600)
    frame = {"participant": np.arange(600) // 200, "x1": labels // 10, "x2": labels % 10}
    frame |= {"label": labels, "response": labels}
    assert loss(read_trials(pd.DataFrame(frame), categories=range(100)).records) < 0.6 * np.log(100)
