"""Kleinschmidt, Raizada and Jaeger's (2015) listeners, against independently fitted losses."""

import pytest
from samples import default_compare, quick_compare

OPTIONS = {
    "features": "vot",
    "columns": "participant=subject,label=trueCat,response=respCat,condition=supCond+bvotCond",
    "labeled_when": "labeled=labeled",
    "score_when": "labeled=unlabeled",
}


def test_pooled_fits(shared):
    published = {"prototype": 0.317, "prototype(unlabeled=ignore)": 0.331, "static(lapse=0)": 0.352}
    path = shared / "data" / "kleinschmidt2015" / "exp1_trials.csv"
    result = quick_compare(
        path, [*published, "rational"], intervals=False, folds=2, starts=4, **OPTIONS
    )
    table = result.comparison.set_index("model")
    assert result.ranking.data.never_saw_a_label.sum() == 138
    assert set(table["n_scored"]) == {56_496}
    for model, loss in published.items():
        assert -table["log_likelihood"][model] / 56_496 == pytest.approx(loss, abs=6e-4)
    assert table["heldout_log_loss"][["prototype", "rational"]].max() <= 0.325
    assert "appear to have taught" in result.answer


def test_the_default_allows_for_differences_between_listeners(shared):
    path = shared / "data" / "kleinschmidt2015" / "exp1_trials.csv"
    line_up = ["prototype", "prototype(unlabeled=ignore)", "static"]
    result = default_compare(path, line_up, **OPTIONS)
    assert result.comparison["heldout_log_loss"][0] <= 0.285
    assert result.theory_free_loss == pytest.approx(0.276, abs=0.003)
    assert result.unlabeled_taught
