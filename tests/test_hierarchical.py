"""Hierarchical fits. All data here are simulated."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import default_compare, people_who_differ, quick_compare, responses_from
from scipy import special, stats

import wuglab
from wuglab import Exemplar, InputError, Static
from wuglab.fitting import predictive
from wuglab.fitting.likelihood import Likelihood
from wuglab.fitting.normals import Sites

CHAINS = Path(__file__).parents[1] / "docs" / "examples" / "two-chains.toml"


class Leaning(wuglab.Model):
    """A user's model, whose likelihood is binomial."""

    share: float = wuglab.parameter(0.5, search=(0, 1))
    lapse = wuglab.parameter(0.0)

    def beliefs(self, sequences, seeds):
        return np.tile([1 - self.share, self.share], (len(sequences.items), 1))


class Coin(Leaning):
    stochastic = True
    runs_to_average = 1

    def beliefs(self, sequences, seeds):
        share = np.random.default_rng(seeds).beta(1 + 200 * self.share, 201 - 200 * self.share)
        return np.tile([1 - share, share], (len(sequences.items), 1))


def leanings(hits, trials=20):
    answers = np.where(np.arange(trials) < np.array(hits)[:, None], "B", "A").ravel()
    people = np.arange(len(answers)) // trials
    return pd.DataFrame(
        {"participant": people, "x": people % 2, "label": answers, "response": answers}
    )


def test_against_quadrature():
    hits = np.random.default_rng(0).binomial(20, special.ndtr(np.linspace(-0.4, 1.2, 24)))
    result = quick_compare(leanings(hits), Leaning, by="hierarchical", folds=3)
    probits = np.linspace(-4, 4, 801)
    shares = special.ndtr(probits)
    likelihoods = shares ** hits[:, None] * (1 - shares) ** (20 - hits[:, None])
    means, logs = (
        a.ravel() for a in np.meshgrid(np.linspace(-0.5, 1.3, 91), np.linspace(-3, 0.5, 88))
    )
    priors = stats.norm.pdf(probits, means[:, None], np.exp(logs)[:, None]) * 0.01
    evidence = priors @ likelihoods.T
    belief = stats.norm.logpdf(means) + stats.norm.logpdf(logs, np.log(0.2))
    heights = belief + np.log(evidence).sum(axis=1)
    chances = special.softmax(heights)

    def ends(values, weights):
        return np.quantile(values, [0.5, 0.025, 0.975], weights=weights, method="inverted_cdf")

    own = likelihoods * ((chances[:, None] / evidence).T @ priors)
    columns = ["estimate", "low", "high"]
    assert_allclose(result.parameters[columns], [ends(shares, each) for each in own], atol=0.025)
    group, average = result.population.set_index("statistic")[columns], priors @ shares
    assert_allclose(group.loc["median"], ends(special.ndtr(means), chances), atol=0.02)
    assert_allclose(group.loc["mean"], ends(average, chances), atol=0.02)
    deviation = np.sqrt((priors @ shares**2 - average**2).clip(0))
    assert_allclose(group.loc["sd"], ends(deviation, chances), atol=0.02)

    row, integrated = result.comparison.iloc[0], np.log(evidence[heights.argmax()]).sum()
    assert row["log_likelihood"] == pytest.approx(integrated, abs=0.3)
    assert row["bic"] == pytest.approx(2 * np.log(480) - 2 * integrated, abs=0.6)
    heldout = np.empty(24)
    for fold in result.ranking.fits[0].populations[0].group.folds:
        peak = (belief + np.log(np.delete(evidence, fold, axis=1)).sum(axis=1)).argmax()
        heldout[fold] = np.log(evidence[peak, fold])
    assert_allclose(result.participants["heldout_log_likelihood"], heldout, atol=0.12)
    assert row["heldout_log_loss"] == pytest.approx(-heldout.sum() / 480, abs=0.3 / 480)
    optimism = row["log_likelihood"] + 480 * row["heldout_log_loss"]
    assert optimism == pytest.approx(integrated - heldout.sum(), rel=0.25)


def test_on_short_runs_estimates_are_closer_to_the_truth_than_separate_ones():
    model, spreads = Exemplar(unlabeled_weight=0.3), {"bandwidth": (0.5, 0.6), "lapse": (0.1, 0.5)}
    rows, truth = people_who_differ(model, spreads, 32, seed=7, trials=60)
    shrunk, separate = (
        quick_compare(rows, model, by=by, folds=0, intervals=False).parameters.pivot(
            index="participant", columns="parameter"
        )
        for by in ("hierarchical", "participant")
    )
    errors = [(each["estimate"] - truth).abs().mean() for each in (shrunk, separate)]
    assert (errors[0] < 0.8 * errors[1]).all()
    # Giving everyone the same value would also beat separate fits.
    alike = (truth["bandwidth"] - truth["bandwidth"].median()).abs().mean()
    assert errors[0]["bandwidth"] < alike
    assert ((shrunk["low"] < truth) & (truth < shrunk["high"])).mean(axis=None) > 0.85


def test_each_condition_can_have_a_group_of_its_own(command, tmp_path):
    rows = responses_from(lambda n: Static(slopes=2, offsets=(-1, 1)[n % 2]), 12)
    rows.to_csv(data := tmp_path / "data.csv", index=False)
    specs = ["static(slopes=2, lapse=0)", "static(slopes=2, lapse=0, offsets=0)"]
    options = ["--by", "hierarchical-condition", "--draws", 1024, "--workers", 1, "--out", tmp_path]
    options += ["--rule", "lapse"]
    assert command("compare", data, "--model", specs[0], "--model", specs[1], *options)[0] == 0
    table = {path.stem: pd.read_csv(path) for path in tmp_path.glob("*.csv")}
    medians = table["population"].query("statistic == 'median'").set_index("condition")
    assert_allclose(medians["estimate"][["down", "up"]], [-1, 1], atol=0.35)
    assert table["comparison"]["n_parameters"].tolist() == [4, 0]
    assert table["selection"]["protected_exceedance"][0] > 0.95
    offsets = table["parameters"].set_index("participant")["estimate"]
    expected = special.expit(2 * rows["x"] + offsets[rows["participant"]].to_numpy())
    assert_allclose(table["predictions"]["p_B"][: len(rows)], expected)
    assert {"check-1", "people-1", "selection-1"} <= {f.stem for f in tmp_path.glob("figures/*")}
    page = (tmp_path / "report.html").read_text()
    assert all(
        text in page for text in ("SD between people", "omnibus risk", "posterior predictive")
    )


def test_a_stochastic_model_gives_the_same_result_with_any_number_of_workers():
    rows = leanings([4, 5, 6, 7, 9])
    first, second = (
        quick_compare(rows, Coin, by="hierarchical", draws=1024, starts=1, workers=n)
        for n in (1, 2)
    )
    for name in ("comparison", "parameters", "population", "predictions"):
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)
    median = first.population.iloc[0]
    assert median["low"] < 31 / 100 < median["high"]


def test_sorters_lapses_are_shrunk_in_order():
    sorts = wuglab.simulate(CHAINS, "harmonic(radius=2.5, lapse=0.3)", participants=10)
    loose = sorts[sorts["label"].isna()]
    separate = 2 * (loose["pile"] != loose["truth"]).groupby(loose["participant"]).mean()
    result = quick_compare(
        sorts, "harmonic(radius=2.5)", study=CHAINS, by="hierarchical", draws=1024
    )
    shrunk = result.parameters.set_index("participant")["estimate"][separate.index]
    assert shrunk.std() < separate.std() / 1.5
    assert shrunk.mean() == pytest.approx(separate.mean(), abs=0.06)
    assert np.corrcoef(shrunk, separate)[0, 1] > 0.9


def test_too_few_draws_are_flagged():
    rng = np.random.default_rng(0)
    rows = responses_from(
        lambda _: Static(slopes=rng.normal(0, 5), offsets=rng.normal(0, 3)), 12, trials=800
    )
    result = quick_compare(rows, "static", by="hierarchical", draws=1024, folds=0)
    assert not result.comparison["converged"][0]
    assert "Raise --draws" in " ".join(result.cautions)


def many_categories(count, people=4):
    rng = np.random.default_rng(0)
    truth = rng.permuted(np.tile(np.arange(count), (people, 3)), axis=1).ravel()
    said = np.where(rng.random(len(truth)) < 0.3, rng.integers(count, size=len(truth)), truth)
    return pd.DataFrame(
        {
            "participant": np.repeat(np.arange(people), 3 * count),
            "x": truth + rng.normal(0, 0.2, len(truth)),
            "label": [f"c{k}" for k in truth],
            "response": [f"c{k}" for k in said],
        }
    )


@pytest.mark.parametrize(("categories", "has_bias"), [(3, True), (20, False)])
def test_the_default_rule_takes_no_fit_over_the_limit(categories, has_bias):
    options = {"by": "hierarchical", "folds": 0, "draws": 1024}
    result = default_compare(many_categories(categories), "exemplar", **options)
    names = set(result.parameters["parameter"].str.partition("[")[0])
    assert names - {"bias"} == {"bandwidth", "determinism", "repetition", "lapse"}
    assert ("bias" in names) == has_bias


def test_parameters_that_are_asked_for_count_toward_the_limit():
    with pytest.raises(InputError, match="21 free parameters"):
        default_compare(many_categories(20), "exemplar(bias=fit)", by="hierarchical")


def test_a_particle_filter_is_sampled_at_the_size_that_is_scored(monkeypatch):
    sizes, original = [], Likelihood.by_person_at

    def noting(self, points, first_draw):
        sizes.append(self.coordinates.model.particles)
        return original(self, points, first_draw)

    monkeypatch.setattr(Likelihood, "by_person_at", noting)
    rows = responses_from(Exemplar(lapse=0.1), 3, trials=16)
    result = quick_compare(rows, "rational", by="hierarchical", draws=1024, folds=0)
    scored = result.fitted(group="s00").particles
    assert sizes[0] < scored
    # The kept draws are at least 960, in jobs of 64.
    assert set(sizes[-15:]) == {scored}


def test_predictive_draws_are_the_same_side_by_side_as_in_turn():
    rows = responses_from(Exemplar(lapse=0.1), 4, trials=40)
    ranking = default_compare(rows, "exemplar", by="hierarchical", draws=1024, folds=0).ranking
    fit, one = ranking.fits[0].fits[1], ranking.people.only(np.array([1]))
    in_turn = [one.probabilities(fit.coordinates.model_at(point), 0) for point in fit.draws]
    assert_allclose(list(predictive._sampled(fit, one, None)), in_turn, atol=1e-9)


def test_long_runs_against_quadrature():
    """Each has a bank of their own, and two parameters, of which the second hardly matters."""
    model, spreads = Exemplar(unlabeled_weight=0.3), {"bandwidth": (0.5, 0.5), "lapse": (0.02, 0.5)}
    rows, _ = people_who_differ(model, spreads, 10, seed=1, trials=240)
    first, second = (
        quick_compare(rows, model, by="hierarchical", folds=0, workers=n) for n in (1, 2)
    )
    pd.testing.assert_frame_equal(first.parameters, second.parameters, check_exact=True)
    pd.testing.assert_frame_equal(first.comparison, second.comparison, check_exact=True)

    population, probits = first.ranking.fits[0].populations[0], np.linspace(-4, 4, 161)
    points = special.ndtr(np.stack(np.meshgrid(probits, probits, indexing="ij"), -1))
    values = population.coordinates.many_values(points.reshape(-1, 2))
    logs = first.ranking.people.many_totals(population.coordinates.model, values, 0)
    tops = logs.max(axis=1, keepdims=True)
    means, widths = (a.ravel() for a in np.meshgrid(probits[25:105], np.linspace(-3.4, 1, 23)))
    priors = special.softmax(stats.norm.logpdf(probits, means[:, None], np.exp(widths)[:, None]), 1)
    total = sum(np.log(priors @ own.reshape(161, 161) @ priors.T) for own in np.exp(logs - tops))
    belief = stats.norm.logpdf(means) + stats.norm.logpdf(widths, np.log(0.2))
    heights = total + belief + belief[:, None]
    assert first.comparison["log_likelihood"][0] == pytest.approx(
        total.flat[heights.argmax()] + tops.sum(), abs=0.4
    )
    chances = special.softmax(heights)
    for number, draws in enumerate(population.draws.T):
        grid, weights = (means, widths)[number // 2], chances.sum(axis=1 - number % 2)
        mean = weights @ grid
        deviation = np.sqrt(weights @ (grid - mean) ** 2)
        assert draws.mean() == pytest.approx(mean, abs=0.35 * deviation)
        assert draws.std() == pytest.approx(deviation, rel=0.3)


def test_the_monte_carlo_error_is_that_between_seeds():
    rows = responses_from(lambda n: Exemplar(bandwidth=0.3 + n / 20, lapse=0.1), 12, trials=200)
    fits = pd.concat(
        quick_compare(rows, Exemplar(), by="hierarchical", folds=0, seed=seed).comparison
        for seed in range(8)
    )
    reported = np.sqrt((fits["log_likelihood_mc_error"] ** 2).mean())
    assert reported / 3 < fits["log_likelihood"].std() < 3 * reported


@pytest.mark.parametrize("axes", [1, 3, 9])
def test_a_sites_integral_is_a_normal_density(axes):
    rng = np.random.default_rng(axes)
    roots, peaks = rng.normal(size=(4, axes, axes + 2)), rng.normal(size=(4, axes))
    precisions = roots @ roots.mT
    means, spreads = rng.normal(size=(5, axes)), rng.lognormal(-1, 1, (5, axes))
    found = Sites(precisions, np.einsum("pij,pj->pi", precisions, peaks)).integrals(means, spreads)
    for row, peak, covariance in zip(found, peaks, np.linalg.inv(precisions), strict=True):
        at_origin = stats.multivariate_normal.logpdf(0 * peak, peak, covariance)
        expected = [
            stats.multivariate_normal.logpdf(mean, peak, covariance + np.diag(spread**2))
            for mean, spread in zip(means, spreads, strict=True)
        ]
        assert_allclose(row, np.array(expected) - at_origin, atol=1e-8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "hierarchical-condition"}, "at least 3 participants in a group, and down has 2"),
        ({"by": "hierarchical", "search": "grid"}, "leave out --search grid"),
        ({"by": "hierarchical", "draws": 10}, "from 1024"),
        ({"by": "hierarchical", "draws": 10**9}, "Lower --draws"),
        ({"draws": 2000}, "belongs to --by hierarchical"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        quick_compare(responses_from(Static(), 4), "static", **options)


def test_recover_does_not_take_a_hierarchy():
    with pytest.raises(InputError, match="pooled, or --by participant"):
        wuglab.recover("test-item-order", by="hierarchical")
