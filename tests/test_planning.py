"""optimize, recover and power, against answers that are worked out another way."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from serving import example

import wuglab
from wuglab import InputError
from wuglab.api.jobs import models_for
from wuglab.catalog.built_in import NAMES
from wuglab.design.schedule import realise
from wuglab.planning.findings import wilson
from wuglab.planning.goals import Discriminate, Effort
from wuglab.planning.variations import Variations
from wuglab.server.versions import design_of

QUICK = {"workers": 1, "progress": False}
TRAIN = {"feedback": True, "items": {"values": [2, 8], "category": ["a", "b"], "repeat": 3}}


def study(phases, **keys):
    return wuglab.Study(categories=["a", "b"], features={"x": [0, 10]}, phases=phases, **keys)


class Cut(wuglab.Model):
    """Says b above a fixed point."""

    at: float = wuglab.parameter(5.0, search=(0, 10))

    def init(self, space, seed):
        return None

    def predict(self, state, x):
        return [0, 1] if x[0] > self.at else [1, 0]

    def learn(self, state, x, label):
        return None


CUTS = [Cut(at=6, lapse=0.4), Cut(at=7, lapse=0.4)]


@pytest.mark.parametrize("objective", ["recovery", "information", "disagreement"])
def test_each_objective_has_its_binomial_value(objective):
    design = study({"test": {"items": {"values": [1, 6.2, 6.4, 6.6, 9]}}})
    goal = Discriminate(models_for(design, CUTS), objective)
    # Three items lie between the cuts, and each is answered as the model says with chance 0.8.
    right = np.arange(4)
    chance = stats.binom.pmf(right, 3, 0.8)
    wanted = {
        "recovery": chance[2:].sum(),
        "information": chance @ np.log2(2 * chance / (chance + chance[::-1])),
        "disagreement": 3 / 5,
    }
    found = goal.scores(design, ["all"], 0, Effort(300, 1))
    assert found == pytest.approx([wanted[objective]] * 2, abs=0.02)


def test_to_discriminate_it_finds_the_known_best_design(tmp_path):
    marked = study(
        {"test": {"items": {"grid": True, "count": 3}}}, vary=[{"what": "items", "phase": "test"}]
    )
    result = wuglab.optimize(
        marked, "discriminate", CUTS, designs=700, out=tmp_path / "o.toml", **QUICK
    )
    items = realise(wuglab.load_study(tmp_path / "o.toml"), "all", 0).items.ravel()
    assert ((items > 6) & (items <= 7)).tolist() == [True] * 3
    assert result.gain.loc[0, ["before", "after"]].tolist() == pytest.approx([0.5, 0.896], abs=0.01)
    assert "what models predict" in (tmp_path / "o-report" / "report.html").read_text()
    with pytest.raises(InputError, match="exists already"):
        wuglab.optimize(marked, "discriminate", CUTS, out=tmp_path / "o.toml", **QUICK)


def test_teaching_helps_every_learner_and_leaves_the_test_alone():
    marked = study(
        {
            "examples": {
                "task": "observe",
                "items": {"values": [0.5, 1.5, 4, 5], "category": [*"aabb"]},
            },
            "test": {"items": {"grid": True, "count": 20}},
        },
        truth={"boundary": 3},
        vary=[{"what": "items", "phase": name} for name in ("examples", "test")],
    )
    models = [
        "exemplar(bandwidth=1, unlabeled=ignore)",
        "prototype(prior_count=1, prior_scale=2, unlabeled=ignore)",
    ]
    result = wuglab.optimize(marked, "teach", models, designs=300, **QUICK)
    assert result.study.file.phases["test"] == marked.file.phases["test"]
    for model, row in zip(models, result.gain[1:].itertuples(), strict=True):
        for design, reported in ((marked, row.before), (result.study, row.after)):
            test = wuglab.simulate(design, model, 2000, seed=9).query("phase == 'test'")
            assert (
                test["response"].astype(str) != test["truth"].astype(str)
            ).mean() == pytest.approx(reported, abs=0.01)
        assert row.after < row.before - 0.01


def test_steering_moves_the_boundary_with_unlabeled_items_alone():
    phases = {"train": TRAIN, "test": {"items": {"grid": True, "count": 40}}}
    phases["ask"] = {"task": "slider", "judge": "boundary"}
    marks = [{"what": "items", "phase": "train"}, {"what": "mixture", "phase": "test"}]
    model = "prototype(prior_count=1, prior_scale=2, unlabeled_weight=1)"
    result = wuglab.optimize(
        study(phases, vary=marks), "steer", model, target=6.5, designs=300, **QUICK
    )
    assert result.study.keys["phases"]["train"] == study(phases).keys["phases"]["train"]
    settings = wuglab.simulate(result.study, model, 200, seed=5)["value"].dropna()
    assert (settings - 6.5).abs().mean() == pytest.approx(result.gain["after"][0], abs=0.05)
    assert result.gain["after"][0] < 0.3 < 1.4 < result.gain["before"][0]


def test_one_boundary_is_kept_when_asked_for():
    phases = {"train": {"feedback": True, "items": {"values": [2, 3, 7, 8], "category": [*"aabb"]}}}
    phases["test"] = {"items": {"grid": True, "count": 12}}
    marked = study(phases, vary=[{"what": "items", "phase": "train"}])
    models = ["mixture(least_scale=0.3, unlabeled=ignore, lapse=0.2)", Cut(at=5, lapse=0.2)]
    options = {"objective": "disagreement", "one_boundary": True, "designs": 300, **QUICK}
    result = wuglab.optimize(marked, "discriminate", models, **options)
    goal = Discriminate(models_for(marked, models), one_boundary=True)
    wide = study(
        phases
        | {"train": {"feedback": True, "items": {"values": [0, 9, 5, 6], "category": [*"aabb"]}}}
    )
    for design, crossings in ((result.study, 1), (wide, 2)):
        items, _, labels, _ = (each[0, :4] for each in realise(design, "all", 0))
        fit = wuglab.Mixture(least_scale=0.3).fit(
            items, [*np.array([*"ab"])[labels]], space=marked.space
        )
        assert len(fit.boundaries) == crossings
        assert goal.faults(design, ["all"], 0, Effort(4, 1))[0] == crossings - 1
    assert result.gain["after"][0] > result.gain["before"][0]


def test_a_boards_pins_move_to_where_models_part_ways():
    keys = {"vary": [{"what": "pinned", "conditions": "lit"}], "analyses": None}
    models = ["harmonic(lapse=0.6)", "nearest(lapse=0.6)"]
    marked = example("two-chains", board={"pinned": ["low-3", "high-3"]}, **keys)
    result = wuglab.optimize(
        marked, "discriminate", models, objective="disagreement", designs=100, **QUICK
    )
    board = result.study.boards["lit"].board
    assert sorted(board.labels[board.labels >= 0]) == [0, 1]
    apart = wuglab.Harmonic().sort(board).piles != wuglab.Nearest().sort(board).piles
    assert apart.sum() / 10 == pytest.approx(result.gain["after"][0])
    assert result.gain["after"][0] == pytest.approx(0.6)


MARKED = wuglab.Study(
    categories=["a", "b"],
    features={"x": [0, 10], "y": [-1, 1]},
    truth={"boundary": 5},
    phases={
        "look": {"task": "one-back", "repeats": 0.3, "items": {"uniform": True, "count": 20}},
        "few": {
            "feedback": 0.25,
            "blocks": 2,
            "items": {"grid": True, "count": [2, 2], "repeat": 2},
        },
        "many": {"feedback": 0.2, "order": "fixed", "items": {"uniform": True, "count": 30}},
    },
    conditions={"changed": {}, "kept": {}},
    vary=[
        {"conditions": "changed", **mark}
        for mark in (
            {"what": "mixture", "phase": "look", "components": 3, "sd": [0.1, 0.5]},
            {"what": "items", "phase": "many", "within": {"x": [4, 6]}, "points": 3},
            *(
                {"what": what, "phase": phase}
                for what in ("labels", "order")
                for phase in ("few", "many")
            ),
        )
    ],
)


@given(st.integers(0, 2**32))
def test_any_design_keeps_its_budgets_and_bounds(seed):
    variations = Variations.of(MARKED, MARKED.marks)
    varied = variations.study(np.random.default_rng(seed).random(len(variations.start)))
    old, new = (realise(each, "changed", 1) for each in (MARKED, varied))
    assert (new.task == old.task).all()
    for span, labels in ((slice(20), 0), (slice(20, 36), 4), (slice(36, 66), 6)):
        assert (new.label[0, span] >= 0).sum() == (old.label[0, span] >= 0).sum() == labels
    assert (new.items[0, 1:20] == new.items[0, :19]).all(axis=1).sum() == 6
    assert sorted(new.items[0, 20:36].tolist()) == sorted(old.items[0, 20:36].tolist())
    assert (np.abs(new.items[0, 36:, 0] - 5) <= 1).all()
    assert np.array_equal(realise(varied, "kept", 1).items, realise(MARKED, "kept", 1).items)


@pytest.mark.parametrize(
    ("mark", "options", "message"),
    [
        (None, {}, "Nothing in this study may vary"),
        ({"within": [8, 2]}, {}, "must rise"),
        ({"within": [0, 20]}, {}, "inside the space"),
        ({"what": "mixture", "sd": [2, 1]}, {}, "least, most"),
        ({"what": "labels"}, {}, "only some trials"),
        ({"what": "order", "points": 3}, {}, "no effect"),
        ({"phase": "tset"}, {}, "test"),
        ({"set": 2}, {}, "1 sets"),
        ({"phase": "train"}, {"goal": "steer", "target": 5}, "without labels"),
        ({}, {"goal": "steer"}, "--target"),
        ({}, {"goal": "steer", "target": 11}, "outside"),
        ({}, {"goal": "teach"}, "before the final test"),
        ({}, {"goal": "teech"}, "teach"),
        ({}, {"model": "exemplar"}, "two models"),
        ({}, {"model": ["exemplar", "gp"]}, "takes no trials"),
    ],
)
def test_an_impossible_search_is_refused(mark, options, message):
    marks = [] if mark is None else [{"what": "items", "phase": "test", **mark}]
    phases = {"train": TRAIN, "test": {"items": {"grid": True, "count": 5}}}
    with pytest.raises(InputError, match=message):
        wuglab.optimize(study(phases, vary=marks), **{"goal": "discriminate", **options})


def test_parameters_come_from_stated_ranges_or_from_a_fit():
    plausible = {"exemplar": {"bandwidth": [1, 2]}, "all": {"lapse": 0.3, "determinism": [2, 3]}}
    design, rng = study({"train": TRAIN}, plausible=plausible), np.random.default_rng(0)
    exemplar, fixed = models_for(design, ["exemplar", "exemplar(bandwidth=5)"])
    drawn = exemplar.draws(200, rng)
    widths = np.array([each.bandwidth[0] for each in drawn])
    assert stats.kstest(np.log2(widths), "uniform").pvalue > 0.9
    assert [each.lapse for each in drawn] == pytest.approx([0.3] * 200)
    assert all(2 <= each.determinism <= 3 for each in drawn)
    assert {each.bandwidth for each in fixed.draws(5, rng)} == {5}
    rows = [
        ("static", who, None, "lapse", value, None, None) for who, value in (("p", 0.1), ("q", 0.4))
    ]
    fit = pd.DataFrame(
        rows, columns=["model", "participant", "condition", "parameter", "estimate", "low", "high"]
    )
    (static,) = models_for(design, "static", fit)
    assert {round(each.lapse, 9) for each in static.draws(30, rng)} == {0.1, 0.4}
    with pytest.raises(InputError, match="--fit has no exemplar"):
        models_for(design, "exemplar", fit)
    with pytest.raises(InputError, match=r"lapse=.* is outside 0 to 1"):
        models_for(design.replace(plausible={"all": {"lapse": [0, 2]}}), "static")


def test_recovery_by_participant_has_the_binomial_chance():
    design = study({"test": {"items": {"values": [6.2, 6.4, 6.6]}}})
    report = wuglab.recover(design, CUTS, by="participant", participants=300, repeats=1, **QUICK)
    table = report.tables["recovery"]
    assert list(table)[:3] == ["true_model", "chosen_model", "share"]
    assert table["share"].tolist() == pytest.approx([0.896, 0.104, 0.104, 0.896], abs=0.05)


def test_the_recover_command_finds_models_and_parameters(command, tmp_path):
    models = ["--model", "exemplar(unlabeled_weight=0.2)", "--model", "static"]
    options = [
        "--by",
        "pooled",
        "--rule",
        "lapse",
        "--folds",
        0,
        "--repeats",
        6,
        "--workers",
        1,
        "--out",
        tmp_path,
    ]
    assert command("recover", "test-item-order", *models, *options)[0] == 0
    assert pd.read_csv(tmp_path / "recovery.csv")["share"].tolist() == [1, 0, 0, 1]
    widths = pd.read_csv(tmp_path / "recovered-parameters.csv").query("parameter == 'bandwidth'")
    assert widths["true"].between(0.3, 1.2).all()
    assert widths["recovered"].tolist() == pytest.approx(widths["true"].tolist(), rel=0.25)


def test_power_is_that_of_fishers_test_and_of_the_comparison():
    phases = {"test": {"items": {"values": [1, 5, 9]}}}
    analyses = [{"kind": "disagreement", "at": 5}]
    # In one condition the model has first been pushed over to a, and in the other to b.
    conditions = {
        name: {"phases": {"push": {"items": {"values": [5], "category": name}}}} for name in "ab"
    }
    design = study({"push": {"task": "observe"}} | phases, conditions=conditions, analyses=analyses)
    model = "exemplar(bandwidth=1, unlabeled=ignore, lapse=0.5)"
    row = wuglab.power(design, model, 12, repeats=150, **QUICK).tables["power"].iloc[0]
    counts = np.arange(13)
    rejects = [
        [stats.fisher_exact([[i, 12 - i], [j, 12 - j]])[1] < 0.05 for j in counts] for i in counts
    ]
    exact = stats.binom.pmf(counts, 12, 0.25) @ rejects @ stats.binom.pmf(counts, 12, 0.75)
    assert row["low"] < exact < row["high"]
    design = study({"test": {"items": {"values": [6.5]}}})
    table = wuglab.power(
        design, CUTS[0], [1, 5], against=CUTS[1], repeats=80, folds=0, **QUICK
    ).tables["power"]
    assert (table["low"] < stats.binom.sf([0, 2], [1, 5], 0.8)).all()
    assert (table["high"] > stats.binom.sf([0, 2], [1, 5], 0.8)).all()


def test_with_no_effect_power_is_the_tests_level(command, tmp_path):
    arguments = [
        "--participants",
        8,
        "--repeats",
        120,
        "--alpha",
        0.3,
        "--workers",
        1,
        "--out",
        tmp_path,
    ]
    assert (
        command("power", "test-item-order", "--model", "prototype(unlabeled=ignore)", *arguments)[0]
        == 0
    )
    row = (
        pd.read_csv(tmp_path / "power.csv")
        .set_index("test")
        .loc["the effect of condition on boundaries"]
    )
    assert row["low"] < 0.3 < row["high"]


@given(st.integers(0, 40), st.integers(0, 40))
def test_the_interval_is_wilsons(hits, misses):
    count = hits + misses + 1
    wanted = stats.binomtest(hits, count).proportion_ci(method="wilson")
    found = wilson(np.array([hits / count]), count)
    assert (found["low"][0], found["high"][0]) == pytest.approx(tuple(wanted), abs=1e-9)


def test_power_and_recovery_take_boards():
    model = "rational(labels=open, particles=1)"
    table = wuglab.power("free-sort", model, 6, repeats=2, **QUICK).tables["power"]
    assert set(table["test"]) == set(wuglab.load_study("free-sort").analyses[0].tests)
    report = wuglab.recover(example("two-chains"), repeats=3, **QUICK)
    assert report.tables["recovery"]["share"].tolist() == [1, 0, 0, 0, 1, 0]


def test_the_audit_in_preview():
    models = ["prototype", "prototype(unlabeled=ignore)"]
    audit = wuglab.preview("test-item-order", models).tables["audit"].query("condition == 'L-to-R'")
    learner, twin = (rows.set_index("order") for _, rows in audit.groupby("model"))
    assert (twin["change"] == 0).all()
    design = wuglab.load_study("test-item-order")
    asked = design.replace(
        phases=design.keys["phases"] | {"ask": {"task": "slider", "judge": "boundary"}}
    )
    final = wuglab.simulate(asked, "prototype", 1)["value"].dropna().tolist()
    assert learner["boundary_after"][["as written", "descending"]].tolist() == pytest.approx(final)
    assert abs(learner["boundary_after"]["shuffled"]) < abs(final[0]) / 2


@pytest.mark.parametrize("name", [name for name in NAMES if name != "free-sort"])
def test_each_built_in_studys_marks_give_a_study_that_can_be_served(name, tmp_path):
    built_in = wuglab.load_study(name)
    variations = Variations.of(built_in, built_in.marks)
    varied = variations.study(np.random.default_rng(0).random(len(variations.start)))
    saved = wuglab.load_study(varied.save(tmp_path / "s.toml"))
    assert repr(saved) == repr(built_in)
    assert saved.keys != built_in.replace(vary=None).keys
    assert design_of(saved)["scripts"].keys() == built_in.targets.keys()


@pytest.mark.parametrize(
    ("items", "wanted"),
    [
        # Each goes to the highest picture of its own colour that is still free.
        ({"values": [[1, "red"], [4, "blue"]]}, [[6, "red"], [9, "blue"]]),
        ({"values": [[1, "red"], [1, "red"]]}, [[6, "red"], [1, "red"]]),
        # These stay among the table's rows of their own category.
        ({"table": "items.csv"}, [[1, "red"], [4, "blue"], [6, "red"], [9, "blue"]]),
    ],
)
def test_items_vary_among_those_that_have_image_files(items, wanted):
    study = wuglab.load_study(Path(__file__).parent / "formats" / "study-1" / "trials.toml")
    keys = {"phases": {"test": {"items": items}}, "conditions": None, "analyses": None}
    study = study.replace(**keys, vary=[{"what": "items", "phase": "test"}])
    variations = Variations.of(study, study.marks)
    moved = variations.study(np.ones_like(variations.start))
    assert moved.keys["phases"]["test"]["items"][0]["values"] == wanted
