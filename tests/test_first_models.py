"""A study file of version 1 names the models of the first release, which wrote models.json."""

import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from serving import example

import wuglab
from wuglab.api.jobs import models_for
from wuglab.learners.inputs import one_sequence
from wuglab.learners.spec import as_first_released, as_model
from wuglab.server.model_partner import model_for
from wuglab.server.versions import digest_of
from wuglab.simulation.adaptive import Picker
from wuglab.simulation.study_models import study_models

FOLDER = Path(__file__).parent / "formats" / "study-1"
THEN = json.loads((FOLDER / "models.json").read_text())


@pytest.fixture(scope="module")
def study():
    return wuglab.load_study(FOLDER / "models.toml")


@pytest.fixture(scope="module")
def rows(study):
    return wuglab.simulate(study, "exemplar(lapse=0.3)")


def test_an_adaptive_phase_picks_the_same_items(rows):
    assert_allclose(rows["x"], THEN["simulated_items"])


def test_analyses_have_the_same_models_under_the_same_labels(study, rows):
    models, first = study_models(study)[0], rows[:26]
    assert list(models) == list(THEN["probabilities"])
    for label, model in models.items():
        found = model.run(first["x"], first["label"], space=study.space)[:, 1]
        assert_allclose(found, THEN["probabilities"][label], atol=1e-9)


def test_a_phase_that_is_stored_in_a_database_carries_on_alike(study, rows):
    history = rows[["x"]].to_numpy(), *(rows[n].cat.codes.to_numpy() for n in ("label", "response"))
    picker = Picker.of(study.space, THEN["stored_pool"])
    picks = [picker.options(*(each[:n] for each in history), True) for n in range(1, 26)]
    assert picks == THEN["picks"]


def test_plausible_ranges_are_those_of_the_same_model(study):
    found = models_for(study, "gcm")[0].ranges().to_numpy().tolist()
    assert found == [pytest.approx(row) for row in THEN["ranges"]]


def test_a_partner_is_the_same_model():
    partner = model_for("gcm", 1, {"views": [["x1"], ["x2"]], "speed": 1}).base
    assert_allclose(partner.run([0, 1, 0.3], ["a", "b", "a"])[-1], THEN["partner"])


def test_alcove_has_its_units_where_the_first_release_put_them():
    alcove, x = as_first_released(as_model("alcove(units=items)")), [[0.0], [1.0], [3.0]]
    assert alcove == as_first_released(as_model("alcove"))
    found = one_sequence(x, [*"aba"], None, None, None)[0].space
    assert alcove.unit_places(found).tolist() == x
    grid = alcove.unit_places(wuglab.Space.of({"x": (0, 255)}, "ab"))
    assert_allclose(grid.ravel(), range(256))


def test_version_2_has_todays_defaults(study):
    models = study_models(study.replace(version=2, plausible={}))[0]
    assert models == {label: as_model(label) for label in models}
    assert not models["gcm"].learns_from_unlabeled


@pytest.mark.parametrize("spec", ["gcm(noise=2, unlabeled=ignore)", "exemplar", "rational"])
def test_given_values_and_other_models_stay(spec):
    assert as_first_released(as_model(spec)) == as_model(spec)


def test_a_served_study_is_a_new_one_only_if_people_would_meet_other_models(study):
    def same_in_both(each):
        return digest_of(each.replace(version=1), {}) == digest_of(each.replace(version=2), {})

    assert same_in_both(example("adaptive"))
    assert same_in_both(wuglab.load_study("five-four"))
    assert not same_in_both(study)


def test_new_and_optimize_keep_the_version_of_what_they_are_given(tmp_path):
    assert wuglab.new(tmp_path / "new.toml").file.version == 2
    old = wuglab.load_study("test-item-order").replace(version=1)
    assert wuglab.new(tmp_path / "copy.toml", old).file.version == 1
    found = wuglab.optimize(
        old, "steer", "prototype", target=1, designs=100, workers=1, progress=False
    )
    assert found.study.file.version == 1
