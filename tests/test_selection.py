"""Random-effects model selection, against closed forms and direct integration."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import quick_compare, responses_from
from scipy import special, stats

from wuglab import InputError, Prototype, Static, select_models


@pytest.mark.parametrize("counts", [(9, 1), (5, 5), (12, 5, 3), (0, 2, 0, 7), (2600, 2500, 2550)])
def test_when_everyones_model_is_certain_the_posterior_is_dirichlet(counts):
    counts, models = np.array(counts), len(counts)
    followed = np.repeat(np.eye(models), counts, axis=0)
    found = select_models(500 * (followed - 1))
    draws = np.random.default_rng(0).dirichlet(1 + counts, 200_000)
    exceedance = np.bincount(draws.argmax(axis=1), minlength=models) / len(draws)
    differing = stats.dirichlet_multinomial.logpmf(counts, np.ones(models), counts.sum())
    equal = stats.multinomial.logpmf(counts, counts.sum(), np.ones(models) / models)
    risk = special.expit(equal - differing)
    assert_allclose(found.models["frequency"], (1 + counts) / (1 + counts).sum())
    assert_allclose(found.models["exceedance"], exceedance, atol=0.007)
    assert found.omnibus_risk == pytest.approx(risk, rel=0.005)
    protected = (1 - risk) * exceedance + risk / models
    assert_allclose(found.models["protected_exceedance"], protected, atol=0.007)
    assert_allclose(found.posteriors, followed, atol=1e-12)


def integrated(logs, steps):
    """The midpoint rule on the simplex, for two or three models."""
    evidence, (people, models) = np.exp(logs), logs.shape
    if models == 2:
        first = (np.arange(steps) + 0.5) / steps
        grid = np.c_[first, 1 - first]
    else:
        corners = np.indices((steps, steps)).reshape(2, -1).T
        centres = np.vstack([corners + 1 / 3, corners + 2 / 3]) / steps
        centres = centres[centres.sum(axis=1) < 1]
        grid = np.c_[centres, 1 - centres.sum(axis=1)]
    heights = sum(np.log(grid @ own) for own in evidence)
    weights = special.softmax(heights)
    largest = grid >= grid.max(axis=1, keepdims=True) - 1e-12
    equal = np.log(evidence.sum(axis=1)).sum() - people * np.log(models)
    return (
        weights @ grid,
        weights @ (largest / largest.sum(axis=1, keepdims=True)),
        special.expit(equal - special.logsumexp(heights) + np.log(len(grid))),
        [own * ((weights / (grid @ own)) @ grid) for own in evidence],
    )


@pytest.mark.parametrize("models", [2, 3])
@pytest.mark.parametrize("people", [2, 20, 400])
@pytest.mark.parametrize("spread", [0.02, 0.3, 5])
def test_against_integration_over_the_frequencies(models, people, spread):
    logs = np.random.default_rng(people).normal(0, spread, (people, models))
    logs[:, 0] += spread / np.sqrt(people)
    frequency, exceedance, risk, posteriors = integrated(logs, 4000 if models == 2 else 200)
    found = select_models(logs - 100)
    assert_allclose(found.models["frequency"], frequency, atol=0.004)
    assert_allclose(found.models["exceedance"], exceedance, atol=0.007)
    assert found.omnibus_risk == pytest.approx(risk, abs=0.003)
    assert_allclose(found.posteriors, posteriors, atol=0.004)


def test_models_that_cannot_be_told_apart_share_their_people_as_the_prior_does():
    """Three alike models hold 240 people, and a fourth holds 160."""
    followed = np.repeat([[1, 1, 1, 0], [0, 0, 0, 1]], [240, 160], axis=0)
    rng = np.random.default_rng(0)
    share = rng.beta(3 + 240, 1 + 160, (200_000, 1))
    draws = np.hstack([share * rng.dirichlet(np.ones(3), len(share)), 1 - share])
    found = select_models(500 * (followed - 1)).models
    assert_allclose(found["exceedance"], np.bincount(draws.argmax(axis=1)) / len(draws), atol=0.008)
    assert_allclose(found["frequency"], draws.mean(axis=0), atol=0.003)


def test_a_tiny_lead_for_everyone_is_no_certainty():
    """The density of the first frequency is (1 + r * gain) ** 400, which has a closed integral."""
    logs, gain = np.tile([-1, -1.005], (400, 1)), np.expm1(0.005)
    whole, half = ((1 + gain) ** 401 - (1 + start * gain) ** 401 for start in (0, 0.5))
    found, again = select_models(logs), select_models(logs)
    assert found.models["exceedance"][0] == pytest.approx(half / whole, abs=0.007)
    pd.testing.assert_frame_equal(found.models, again.models, check_exact=True)


@settings(max_examples=15)
@given(
    st.integers(2, 30), st.integers(2, 5), st.sampled_from([0, 0.3, 3, 3000]), st.integers(0, 99)
)
def test_only_differences_within_a_participant_matter(people, models, spread, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(-1e5, spread, (people, models)))
    moved = table.sub(rng.uniform(0, 1e4, people), axis=0).iloc[::-1, ::-1]
    first, second = (select_models(each).models.set_index("model") for each in (table, moved))
    assert_allclose(first, second.iloc[::-1], atol=0.015)  # the error of two samples
    assert_allclose(first.iloc[:, :3].sum(), 1)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"a": [-1, -2]}, "two models"),
        ({"participant": ["p", "q"], "a": [-1, None], "b": [-1, -2]}, "q has no finite .* for a"),
        ({"a": [210.5, 180], "b": [205, 199]}, "-BIC / 2"),
        ({"subject": [1, 2], "a": [-3, -4], "b": [-5, -2]}, "subject is above zero"),
        ({"name": ["p", "q"], "a": [-3, -4], "b": [-5, -2]}, "table of numbers"),
        ("evidence.csv", "table of numbers"),
    ],
)
def test_bad_tables(table, message):
    with pytest.raises(InputError, match=message):
        select_models(table)


@pytest.mark.parametrize("by", ["participant", "hierarchical"])
def test_compare_finds_who_follows_which_model(by):
    learner = Prototype(prior_count=2, prior_scale=0.7, unlabeled_weight=1, lapse=0.05)
    rows = responses_from(lambda n: Static(slopes=-2) if n < 2 else learner, 16)
    specs = [
        "prototype(prior_scale=0.7, unlabeled_weight=1, lapse=0.05)",
        "static(offsets=0, lapse=0)",
    ]
    result = quick_compare(
        rows, specs, by=by, intervals=False, starts=1, draws=1024 if by == "hierarchical" else None
    )
    people = result.participants.pivot(index="participant", columns="model")
    assert people["posterior"][specs[1]][:2].min() > 0.99
    assert people["posterior"][specs[0]][2:].mean() > 0.85
    evidence = people["heldout_log_likelihood"]
    assert_allclose(people["log_evidence"], evidence)
    found = result.selection.set_index("model").loc[specs]
    assert_allclose(found, select_models(evidence[specs]).models.iloc[:, 1:])
    assert f"expected frequency {found['frequency'].max():.2f}" in repr(result)


def test_shared_parameters_give_no_evidence_for_one_person():
    result = quick_compare(
        responses_from(Static(slopes=2), 4), ["static", "static(lapse=0)"], intervals=False
    )
    assert result.selection.empty
    assert "posterior" not in result.participants
