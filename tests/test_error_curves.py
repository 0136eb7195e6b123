import numpy as np
import pandas as pd
import pytest

import wuglab
from wuglab.catalog.six_problems import PUBLISHED
from wuglab.simulation.error_curves import ErrorCurves

QUICK = {"workers": 1, "progress": False}


def test_alcove_and_sustain_fit_the_six_problems_as_well_as_in_catlearn(
    shared, reference, command, tmp_path
):
    data = shared / "data" / "nosofsky1994" / "error_by_block.csv"
    models = ["--model", "alcove(lapse=0)", "--model", "sustain(lapse=0)"]
    options = ["--columns", "condition=type", "--workers", 1, "--out", tmp_path]
    assert command("fit-curves", "six-problems", data, *models, *options)[0] == 0
    errors = pd.read_csv(tmp_path / "comparison.csv", index_col="model")["sse"]
    for name in ("alcove", "sustain"):
        catlearn = reference["alcove_sustain"]["sse_against_nosofsky1994_error_by_block"][name]
        assert errors[f"{name}(lapse=0)"] <= catlearn
    assert PUBLISHED.T.to_numpy().ravel() == pytest.approx(pd.read_csv(data)["error"].to_numpy())


def test_curves_are_the_simulated_tables_mean_errors():
    study, model = wuglab.load_study("six-problems"), wuglab.Alcove(lapse=0.1)
    table = wuglab.simulate(study, model, 5, seed=3, probabilities=True)
    errors = table["p_B"].where(table["truth"] == "A", table["p_A"])
    expected = errors.groupby([table["block"], table["condition"]]).mean().unstack()
    found = ErrorCurves(study, 5, 3).table(model)
    assert found.to_numpy() == pytest.approx(expected[found.columns].to_numpy())


def test_parameters_are_recovered_from_accuracy_in_any_order():
    curve = ErrorCurves(wuglab.load_study("five-four"), 500, 9).table(
        wuglab.GCM(sensitivity=9, noise=0, lapse=0.2)
    )
    table = pd.DataFrame({"Block": curve.index, "Accuracy ": 1 - curve["all"]})[::-1]
    report = wuglab.fit_curves("five-four", table, "gcm(attention=1, noise=0)", orders=50, **QUICK)
    assert report.tables["parameters"]["estimate"].tolist() == pytest.approx([9, 0.2], rel=0.1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"error": [45, 30]}, "row 1: error must be a share"),
        ({"error": [0.4, np.nan]}, "row 2: error is empty"),
        ({"block": [0, 1]}, "row 1: the study has blocks 1 to 16"),
        ({"block": [2, 2]}, "row 2: this block of this condition comes twice"),
        ({"condition": [1, 2]}, "'1' is not one of the study's conditions"),
    ],
)
def test_mistakes_are_named(changes, message):
    table = pd.DataFrame({"condition": "II", "block": [1, 2], "error": [0.4, 0.3]} | changes)
    with pytest.raises(wuglab.InputError, match=message):
        wuglab.fit_curves("six-problems", table, "gcm", orders=1, **QUICK)
