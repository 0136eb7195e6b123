"""The models' findings, against values from an independent implementation."""

import numpy as np
import pandas as pd
import pytest

import wuglab
from wuglab.catalog.built_in import NAMES
from wuglab.catalog.category_shift import recovery
from wuglab.catalog.claims import Bench, checked
from wuglab.catalog.item_effects import DISTRIBUTION_SHIFT, ORDER, SHIFT
from wuglab.catalog.social_categories import SOCIAL_CATEGORIES


@pytest.fixture(scope="module")
def order():
    return Bench(wuglab.load_study("test-item-order"), 1)


@pytest.fixture(scope="module")
def shift():
    return Bench(wuglab.load_study("distribution-shift"), 1, DISTRIBUTION_SHIFT.settings)


@pytest.mark.parametrize(
    ("spec", "boundary"),
    [
        ("prototype", 0.34),
        ("rational", 0.65),
        ("exemplar", np.nan),
        ("exemplar(unlabeled_weight=0.2)", 1.12),
    ],
)
def test_the_order_effect(order, spec, boundary):
    found = order.boundaries(order.model(spec), "test").tolist()
    assert found == pytest.approx([boundary, -boundary], abs=0.04, nan_ok=True)
    assert ORDER.effect(order, order.model(spec)) > 0.05


@pytest.mark.parametrize(
    ("name", "boundary"), [("rational", 0.38), ("exemplar", 0.25), ("prototype", 0.11)]
)
def test_the_distribution_shift_and_its_absence_in_twins(order, shift, name, boundary):
    assert shift.boundaries(shift.model(name), "late").tolist() == pytest.approx(
        [-boundary, boundary], abs=0.025
    )
    for bench, effect in ((order, ORDER), (shift, SHIFT)):
        assert effect.effect(bench, bench.model(name, unlabeled="ignore")) == pytest.approx(
            0, abs=2e-3
        )


def test_the_exemplars_shift_reverses(shift):
    left, right = shift.boundaries(shift.model("exemplar(bandwidth=1)"), "late")
    assert left > 0 > right


def test_exposure_sets_the_rational_models_errors():
    table = wuglab.simulate("prior-exposure", "rational(concentration=5)", 100, probabilities=True)
    rows = table[table["phase"] == "learning"]
    errors = rows["p_B"].where(rows["truth"] == "A", rows["p_A"]).groupby(rows["condition"]).mean()
    errors, reference = errors[["trough", "uniform", "peak"]], [0.19, 0.24, 0.29]
    # The one sample of labeled items moves all three together.
    assert errors.tolist() == pytest.approx(reference, abs=0.035)
    assert np.diff(errors) == pytest.approx(np.diff(reference), abs=0.015)


@pytest.mark.parametrize("sample", [0, 1, 2])
def test_the_thirteen_models_are_recovered(sample):
    shares = recovery(Bench(wuglab.load_study("category-shift").replace(seed=sample), 7), groups=2)
    assert len(shares) == 13
    assert shares.mean() >= 0.9


def test_a_lasting_effect_needs_a_learner_that_moves():
    bench, lasting = (
        Bench(wuglab.load_study("social-categories"), 1),
        SOCIAL_CATEGORIES.phenomena[1],
    )
    assert lasting.effect(bench, bench.model("rational")) > lasting.threshold
    for name in ("exemplar", "prototype", "rational"):
        assert lasting.effect(bench, bench.model(name, unlabeled="ignore")) < lasting.threshold


def test_a_claim_that_fails_in_spite_of_tuning_still_differs():
    passed, failed = (checked(*"abcdef", holds) for holds in (True, False))
    assert [each.tuned("why").verdict for each in (passed, failed)] == ["tuned", "differs"]
    assert (failed.new_test("why").verdict, failed.holds) == ("new-test", "no")


def test_replicate(command, tmp_path):
    code, output, _ = command("replicate", "--out", tmp_path)
    assert code == 0
    claims = pd.read_csv(tmp_path / "claims.csv")
    assert list(claims)[:7] == ["study", "claim", "source", "published", "ours", "basis", "verdict"]
    assert tuple(claims["study"].unique()) == NAMES
    assert claims.notna().all(axis=None)
    about_people = claims["claim"].str.contains("[Pp]eople")
    assert set(claims["verdict"][about_people]) == {"needs-human-data"}

    def verdicts(words):
        return claims["verdict"][claims["claim"].str.contains(words)].tolist()

    assert verdicts("model shows the (?:order|distribution)") == ["reproduced"] * 6
    assert verdicts("errs less after trough|mixed model finds") == ["reproduced"] * 2
    assert verdicts("degrees of freedom|log odds ratio") == ["differs"] * 3
    assert verdicts("sorts the diamond|printed test of") == ["reproduced"] * 4
    assert verdicts("vanishes|no leap") == ["by-construction"] * 3
    assert verdicts("reverses|Seven GPs|sorts it into|eight clusters|correlate") == ["tuned"] * 5
    assert verdicts("model too|13 models") == ["new-test"] * 10
    held = claims["claim"].str.contains("13 models") | (claims["study"] == "manifolds")
    assert claims["holds"][held & ~about_people].tolist() == ["yes"] * 10
    fair = claims["verdict"].isin(["reproduced", "differs"])
    assert f"Fair tests of published claims: {fair.sum()}." in output
    phenomena = pd.read_csv(tmp_path / "phenomena.csv", index_col="model")["order effect"]
    assert (phenomena["rational"][:3], phenomena["rational(unlabeled=ignore)"][:2]) == ("yes", "no")
    page = (tmp_path / "report.html").read_text()
    assert page.rpartition("<h2>")[2].startswith("Which model shows which phenomenon")
