"""Learning curves: their tests, their fit, and criteria. All but Nosofsky's data are simulated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import wuglab
from wuglab.analysis.mixed_logistic import fit_mixed


def learners(rng, sizes, criterion=False, faster=1.0):
    """People differ in start, rate and lapses. The criterion is a block of 8 without error."""
    parts = []
    for person, condition in enumerate(np.repeat(range(len(sizes)), sizes)):
        rate = rng.lognormal(np.log(0.07), 0.6) * (faster if condition == 0 else 1)
        top, start = 1 - rng.uniform(0, 0.15), special.expit(rng.normal(0, 0.3))
        right = rng.random(48) < top - (top - start) * np.exp(-rate * np.arange(48))
        passed = right.reshape(-1, 8).all(axis=1)
        if criterion and passed.any():
            right = right[: 8 * (passed.argmax() + 1)]
        own = {"trial": np.arange(len(right)) + 1, "correct": 1 * right}
        parts.append(pd.DataFrame({"participant": person, "condition": f"c{condition}", **own}))
    return pd.concat(parts)


def as_trials(people, **columns):
    """From each person's right (1) and wrong (0) answers."""
    rows = [(name, "A" if mark == "1" else "B") for name, own in people.items() for mark in own]
    return pd.DataFrame(rows, columns=["participant", "response"]).assign(x=0, label="A", **columns)


def criterion_study(accuracy=1.0, **more):
    train = {"items": {"values": [0], "category": "A", "repeat": 4}, "feedback": True}
    return wuglab.Study(
        categories=["A", "B"],
        features={"x": [-1, 1]},
        phases={"train": train | {"blocks": 3, "criterion": {"accuracy": accuracy}}}
        | dict.fromkeys(more, train),
        analyses=[{"kind": "learning-curves"}],
    )


@pytest.mark.parametrize("criterion", [False, True])
def test_with_no_difference_few_studies_have_any_significant_test(criterion):
    rng = np.random.default_rng(0)
    fits = [wuglab.learning_curves(learners(rng, (3, 3), criterion)) for _ in range(50)]
    least = np.array([fit.contrasts["p_holm"].min() for fit in fits])
    assert np.isfinite(least).all()
    assert (least < 0.05).sum() <= 5  # a rate of 5% passes 96 times in 100, and of 25% once


def test_a_real_difference_is_said_and_is_the_one_test_for_power():
    rows = learners(np.random.default_rng(0), (40, 40), faster=6)
    trials = rows.assign(x=0, label="A", response=np.where(rows.pop("correct"), "A", "B"))
    study = criterion_study().replace(conditions={"c0": {}, "c1": {}})
    report = wuglab.analyze(study, trials)
    assert "There is reliable evidence that conditions differ in learning" in repr(report)
    assert "c0 at midway leads c1" in repr(report)
    least = report.tables["learning-contrasts"]["p_holm"].min()
    assert report.findings[1].tests == {"any difference in learning": least}


def test_a_condition_of_one_person_has_no_test():
    contrasts = wuglab.learning_curves(learners(np.random.default_rng(0), (4, 4, 1))).contrasts
    assert contrasts["p"].isna().equals(contrasts["second"] == "c2")


def mixed_data(people):
    rng, t = np.random.default_rng(1), np.tile(np.linspace(0, 1, 30), people)
    who, own = np.repeat(range(people), 30), rng.normal([0, 3], [1, 2], (people, 2))
    y = rng.random(len(t)) < special.expit(own[who, 0] + own[who, 1] * t)
    return np.c_[np.ones(len(t)), t], 1.0 * y, who


def test_the_fit_maximises_laplaces_likelihood():
    x, y, who = mixed_data(8)

    def cost(point):
        total, z = 0, x[:30] @ [[point[2], 0], point[3:]]
        for own in y.reshape(-1, 30):
            u = np.zeros(2)
            for _ in range(12):
                p = special.expit(x[:30] @ point[:2] + z @ u)
                precision = np.eye(2) + z.T * p * (1 - p) @ z
                u = u + np.linalg.solve(precision, z.T @ (own - p) - u)
            total += np.log(np.where(own, p, 1 - p)).sum() - u @ u / 2
            total -= np.linalg.slogdet(precision)[1] / 2
        return -total

    ours, slow = fit_mixed(x, y, who), optimize.minimize(cost, [0, 2, 1, 0, 1])
    assert ours.log_likelihood == pytest.approx(-slow.fun, abs=1e-5)
    assert_allclose(ours.estimates, slow.x[:2], atol=2e-3)


def test_one_step_is_near_the_whole_jackknife():
    x, y, who = mixed_data(24)
    kept = [who != person for person in range(24)]
    refits = [fit_mixed(x[k], y[k], pd.factorize(who[k])[0]).estimates for k in kept]
    assert_allclose(fit_mixed(x, y, who).influence.std(axis=0), np.std(refits, axis=0), rtol=0.1)


def test_finishers_are_carried_forward_and_drop_outs_are_not():
    people = {
        "finished": "01011111",
        "slow": "010101010101",
        "quit in a block": "001111",
        "quit after one": "0111",
    }
    report = wuglab.analyze(criterion_study(), as_trials(people))
    last = report.tables["learning-means"].iloc[-2]
    assert last[["trial", "accuracy", "accuracy_of_responding"]].tolist() == [11, 0.5, 0]
    assert last[["responding", "finished", "absent"]].tolist() == [1, 1, 2]
    assert "1 of 4 participants met a criterion" in repr(report)
    assert "lack 2 who stopped early" in repr(report)
    (left,) = report.findings[1].charts[0].panels[1].series
    assert left.y.tolist() == [4] * 4 + [3] * 2 + [2] * 2 + [1] * 4

    lenient = wuglab.learning_curves(as_trials(people), study=criterion_study(0.75)).means
    assert lenient["accuracy"].iloc[-2] == pytest.approx((1 + 0 + 0.75) / 3)


def test_a_later_phase_starts_together_for_everyone():
    first = {"a": "1111", "b": "01011111", "c": "010101010101"}
    later = dict.fromkeys(first, "001")
    trials = pd.concat([as_trials(first, phase="train"), as_trials(later, phase="again")])
    means = wuglab.learning_curves(trials, study=criterion_study(again=True)).means
    assert means[["trial", "accuracy", "responding"]][-3:].to_numpy().tolist() == [
        [13, 0, 3],
        [14, 0, 3],
        [15, 1, 3],
    ]


@pytest.mark.parametrize("accuracy", [0.7, 0.9, 0.97, 0.995])
def test_dropping_out_is_not_taken_for_a_criterion(accuracy):
    rng = np.random.default_rng(0)
    lengths = [*rng.integers(10, 90, 12), *[100] * 8]
    people = {
        n: "0" + "".join(rng.choice(["1", "0"], length, p=[accuracy, 1 - accuracy]))
        for n, length in enumerate(lengths)
    }
    assert not wuglab.learning_curves(as_trials(people), categories="A,B").means["finished"].any()


def test_nosofskys_type_five(shared):
    """The paper counts every trial after the criterion as right."""
    table = pd.read_csv(shared / "data" / "benchmark" / "nosofsky1994.csv.gz")
    table = table.query("structure == 5").assign(condition="V")
    fit = wuglab.learning_curves(table, features="x1,x2,x3")
    errors = table["trial"][table["response"] != table["truth"]]
    counts, edges = np.histogram(errors, [0, *np.linspace(1, 400, 13)[1:] + 1e-9])
    trials = 40 * np.histogram(range(1, 401), edges)[0]
    assert_allclose(fit.means["accuracy"], 1 - counts / trials)
    alone = fit.means.query("responding == 1").iloc[0]
    assert_allclose(
        alone[["accuracy_of_responding", "accuracy"]].astype(float), [0.515, 0.988], atol=5e-4
    )
    assert fit.converged


def test_time_starts_again_with_each_problem():
    trials = as_trials({"a": "00110111", "b": "01010011", "c": "00011011"})
    fit = wuglab.learning_curves(
        trials.assign(problem=np.tile(np.repeat([1, 2], 4), 3)), categories="A,B"
    )
    assert_allclose(fit.means["accuracy"], [1 / 6, 2 / 6, 4 / 6, 1])
