"""Seeded, simulated inputs."""

import numpy as np
import pandas as pd

import wuglab


def binary_trials(seed, count, labeled=0.3):
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=count)
    labels = np.where(rng.random(count) < labeled, truth, np.nan)
    return 2.0 * truth - 1 + rng.normal(0, 0.6, count), labels


def general_trials(seed, count, features, categories):
    rng = np.random.default_rng(seed)
    truth = rng.integers(categories, size=count)
    x = rng.normal(size=(categories, features))[truth]
    x += rng.normal(0, 0.5, (count, features)) @ rng.normal(size=(features, features))
    space = wuglab.Space.of({f"x{n + 1}": (-3, 3) for n in range(features)}, range(categories))
    return x, [int(label) if rng.random() < 0.5 else None for label in truth], space


def responses_from(model, people=16, seed=0, trials=80):
    """A few labels, then unlabeled items that drift one way or the other.

    `model` may be a function of the participant's number.
    """
    rng, space, tables = np.random.default_rng(seed), wuglab.Space.of({"x": (-2, 2)}, "AB"), []
    for person in range(people):
        side = (-1, 1)[person % 2]
        truth = rng.permutation(np.arange(12) % 2)
        drift = side * np.sort(rng.uniform(-2, 2, trials - 12))
        x = np.append(np.clip(2.0 * truth - 1 + rng.normal(0, 0.5, 12), -2, 2), drift)
        x[[12, -1]] = -2 * side, 2 * side
        labels = [*np.array(["A", "B"])[truth].tolist(), *[None] * len(drift)]
        own = model(person) if callable(model) else model
        second = own.run(x, labels, space=space, seed=person)[:, 1]
        tables.append(
            pd.DataFrame(
                {
                    "participant": f"s{person:02}",
                    "condition": "up" if side > 0 else "down",
                    "trial": range(1, trials + 1),
                    "x": x,
                    "label": labels,
                    "response": np.where(rng.random(trials) < second, "B", "A"),
                    "simulated": True,
                }
            )
        )
    return pd.concat(tables, ignore_index=True)


def people_who_differ(model, spreads, people, seed, trials):
    """`spreads` has each parameter's median and log standard deviation. Returns the truth too."""
    rng = np.random.default_rng([seed, 1])
    values = {name: rng.lognormal(np.log(mid), sd, people) for name, (mid, sd) in spreads.items()}
    truth = pd.DataFrame(values, [f"s{person:02}" for person in range(people)])
    truth = truth.clip(
        upper=[1 if name in ("lapse", "unlabeled_weight") else np.inf for name in truth], axis=1
    )
    return responses_from(lambda n: model.replace(**truth.iloc[n]), people, seed, trials), truth


def default_compare(data, model=None, **options):
    return wuglab.compare(data, model, **{"workers": 1, "progress": False, **options})


def quick_compare(data, model, **options):
    """Pooled, and with the lapse as the only response parameter, unless the options say more."""
    return default_compare(data, model, **{"by": "pooled", "rule": "lapse", **options})
