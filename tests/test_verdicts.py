"""What `compare` concludes. Each calibration row is here at a small size; all are simulated."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from calibration import planned
from calibration.cases import CASES, FURTHER, PLAIN
from calibration.populations import Population, curve
from samples import default_compare
from scipy import stats
from statsmodels.stats.multitest import multipletests

import wuglab

RIGHT = {"taught": True, "refused": True, "wrong": False, "falsely taught": False}
PAIR = ["prototype", "prototype(unlabeled=ignore)", "static"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_each_population_gets_its_answer(case):
    if case in FURTHER or "--by" in case.name:
        people = 20 if case in FURTHER else 10
        case = case._replace(population=replace(case.population, people=people))
    outcome = case.outcome(0)
    if case.population.people < 5:
        assert outcome == {"covered": []}
    for measure in RIGHT.keys() & outcome.keys():
        assert outcome[measure] in ([RIGHT[measure]], []), measure
    assert outcome.get("covered", []).count(False) <= 1


def test_power_counts_the_verdict_of_compare():
    power, false_alarms = planned.promised_power(6, 0, 1)
    found = np.mean([planned.says_taught(seed) for seed in range(6)])
    assert abs(power - found) < 0.5
    assert false_alarms <= 0.1


def test_learning_curves_that_do_not_differ():
    assert sum(map(planned.curves_differ, range(10))) <= 1


@pytest.fixture(scope="module")
def plain():
    return default_compare(PLAIN.table(1), [*PAIR, "exemplar", "mpm"], intervals=False)


def test_worse_flags_are_one_holm_family(plain):
    scores = plain.participants.pivot(
        index="participant", columns="model", values="heldout_log_likelihood"
    )
    best, *others = plain.comparison["model"]
    p_values = [stats.ttest_rel(scores[best], scores[other]).pvalue for other in others]
    rejected, corrected, *_ = multipletests(p_values, method="holm")
    assert plain.differences["p_value"][:4].tolist() == pytest.approx(corrected)
    assert plain.comparison["worse_than_best"].tolist() == [False, *rejected]
    assert plain.winner == (best if rejected.all() else None)


def test_the_yardstick_is_no_row_and_the_true_model_is_not_said_to_miss(plain):
    assert len(plain.comparison) == 5
    assert abs(plain.theory_free_loss - plain.comparison["heldout_log_loss"][0]) < 0.02
    assert "of the way from guessing (0.693) to the theory-free predictor" in plain.answer
    assert "misses" not in plain.answer


def test_a_better_yardstick_is_said_first():
    rows = PLAIN.table(2)
    rows["response"] = np.where(rows["x"].abs() < 0.7, "B", rows["response"])
    rows["response"] = np.where(rows["x"].between(1, 1.5), "A", rows["response"])
    result = default_compare(rows, PAIR, intervals=False)
    assert result.answer.startswith("Every model here misses something")
    best, yardstick = result.comparison["heldout_log_loss"][0], result.theory_free_loss
    assert f"{(np.log(2) - best) / (np.log(2) - yardstick):.0%} of the way" in result.answer


def test_people_who_only_repeat_themselves_get_no_verdict(tmp_path):
    rows = Population(lambda session, _: np.zeros((91, 2)), repetition=2).table(0)
    result = default_compare(rows, PAIR, intervals=False, out=tmp_path)
    assert result.comparison["heldout_log_loss"].max() < 0.5
    assert result.answer.startswith("There is no verdict. No learner predicts")
    assert (result.winner, result.unlabeled_taught) == (None, False)
    assert not result.differences["wins"].any()
    assert "no verdict" in (tmp_path / "report.html").read_text()


def test_a_few_people_below_chance_are_only_named():
    rows = Population(curve(), differ=False, lapse=0.05).table(0)
    swapped = rows["participant"].isin(["p003", "p008"])
    rows.loc[swapped, "response"] = rows["response"].map({"A": "B", "B": "A"})
    result = default_compare(rows, PAIR, intervals=False)
    assert "no verdict" not in result.answer
    assert "below chance, and still included: p003, p008" in " ".join(result.cautions)


def test_recover_counts_no_winner_as_an_outcome():
    same = {"one": "static(slopes=2, offsets=0)", "other": "static(slopes=2.02, offsets=0)"}
    report = wuglab.recover(
        "test-item-order", same, participants=5, repeats=4, workers=1, progress=False
    )
    table = report.tables["recovery"]
    shares = table.groupby("chosen_model")["share"].mean()
    assert shares["no winner"] >= 0.75
    assert shares.sum() == pytest.approx(1)
    assert table.groupby("true_model")["ranked_first"].sum().tolist() == [1, 1]


@pytest.mark.parametrize("name", ["badham2017", "speekenbrink2010"])
def test_real_tables_get_a_verdict(shared, name):
    rows = pd.read_csv(shared / "data" / "benchmark" / f"{name}.csv.gz")
    result = default_compare(rows, ["prototype", "static"], intervals=False)
    assert "no verdict" not in result.answer
    assert result.comparison["model"][0] == "prototype"


@pytest.mark.parametrize("options", [{"folds": 0}, {"by": "pooled"}, {"by": "participant"}])
def test_biased_guessers_get_no_verdict_from_any_kind_of_fit(options):
    rows = Population(lambda session, _: np.tile([0, 1.4], (91, 1)), people=10, differ=False).table(
        0
    )
    result = default_compare(rows, ["prototype", "static"], intervals=False, **options)
    assert result.answer.startswith("There is no verdict. No learner predicts")
