"""The cost of a likelihood, per trial and parameter value, against the first release's.

    WUGLAB_RELEASED=/path/to/its/python python benchmarks/speed/likelihoods.py

Both releases score the same responses at the same values, and must agree. The public tables are
read from the folder `WUGLAB_SHARED`. Times are the processor's, and the least of a few rounds.
The last column is the time that the counted operations would take at the measured peak rate of
multiply-adds. It is a guide: a division takes longer, and additions may have units of their own.
"""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import wuglab
from wuglab.data.sequences import Sequences
from wuglab.data.space import Feature, Space, distinct_items
from wuglab.learners.spec import as_model

ROOT = Path(__file__).parents[2]
TABLES = Path(os.environ.get("WUGLAB_SHARED", ROOT.parent / "shared")) / "data" / "benchmark"
OWN = f"{ROOT}/docs/examples/fast_drifting.py:FastDrifting"
VALUES, MOST_TRIALS = 32, 20_000
# Each model as both releases read it, its target, and the middle of each parameter that varies.
# Lengths and slopes are shares of the range.
MODELS: dict[str, tuple[str, int, dict[str, float]]] = {
    "prototype": ("prototype", 10, {"prior_count": 12, "prior_scale": 0.25}),
    "mpm": ("mpm(unlabeled=learn)", 10, {"sensitivity": 5, "attention": 1}),
    "static": ("static", 10, {"slopes": 3, "offsets": 0.3}),
    "boundary": ("boundary", 10, {"slopes": 3, "offsets": 0.3}),
    "alcove": (
        "alcove(unlabeled=learn)",
        10,
        {"specificity": 5, "decisiveness": 2, "attention_rate": 0.003, "weight_rate": 0.002},
    ),
    "exemplar": ("exemplar", 4, {"bandwidth": 0.15, "unlabeled_weight": 0.5}),
    "gcm": ("gcm(unlabeled=learn)", 4, {"sensitivity": 5, "attention": 1}),
    "sustain": ("sustain", 4, {"focus": 5, "competition": 2, "learning_rate": 0.1}),
}
RULES = {"lapse": {"lapse": 0.05}, "full rule": {"lapse": 0.05, "determinism": 1.5, "bias": 1}}
# Arithmetic instructions in the elementary functions, with a division counted as one.
EXP, LOG, ERFC = 16, 22, 50


class Table(NamedTuple):
    items: np.ndarray
    labels: np.ndarray
    starts: np.ndarray
    responses: np.ndarray
    categories: int

    def sequences(self) -> Sequences:
        """Its items count as declared, so that ALCOVE has the same units in both releases."""
        ranges = zip(self.items.min(axis=0).tolist(), self.items.max(axis=0).tolist(), strict=True)
        features = tuple(Feature(f"x{n}", *ends) for n, ends in enumerate(ranges))
        space = Space(features, tuple(range(self.categories)), items=distinct_items(self.items))
        return Sequences(space, self.items, self.labels, self.starts)


def as_table(rows: pd.DataFrame, features: list[str]) -> Table:
    """Whole sequences, up to MOST_TRIALS."""
    owners = rows[[name for name in ("participant", "problem") if name in rows]].astype(str)
    starts = np.append(np.flatnonzero((owners != owners.shift()).any(axis=1)), len(rows))
    starts = starts[starts <= MOST_TRIALS]
    rows, names = rows[: starts[-1]], sorted(rows["response"].dropna().unique())
    labels, responses = (pd.Index(names).get_indexer(rows[name]) for name in ("label", "response"))
    items = np.array(rows[features].to_numpy(float), order="C")
    return Table(items, labels.astype(np.int64), starts, responses.astype(np.int64), len(names))


def public(name: str, features: int) -> Table:
    rows = pd.read_csv(TABLES / f"{name}.csv.gz", low_memory=False)
    return as_table(rows, [f"x{n + 1}" for n in range(features)])


DATA: dict[str, Callable[[], Table]] = {
    "kleinschmidt2015": lambda: public("kleinschmidt2015", 1),
    "badham2017": lambda: public("badham2017", 3),
    "distribution-shift (simulated)": lambda: as_table(
        wuglab.simulate("distribution-shift", "exemplar(lapse=0.1)", seed=0), ["x"]
    ),
    "sanders2020": lambda: public("sanders2020", 8),
    "hu2022": lambda: public("hu2022", 18),
    "demircan2024, 8 features": lambda: public("demircan2024", 8),
}


def values_near(model: Any, middles: dict[str, float], space: Space, seed: int) -> dict[str, Any]:
    rng, values = np.random.default_rng(seed), {}
    for name, middle in middles.items():
        declared = model.parameters[name]
        shape = (1,) if declared.is_shared else declared.shape(space)
        relative = middle * rng.lognormal(0, 0.4, (VALUES, *shape))
        values[name] = np.array([declared.in_data_units(each, space) for each in relative])
    return values


def least_time(job: Callable[[], Any], rounds: int) -> tuple[Any, float]:
    times = []
    while len(times) < rounds and (len(times) < 2 or sum(times[1:]) < 1):
        start = time.process_time()
        answer = job()
        times.append(time.process_time() - start)
    return answer, min(times)


def as_released(spec: str, table: Table, values: dict[str, Any]) -> tuple[Any, float]:
    """Runs in the first release, as its searches did."""
    from wuglab.fitting.trial_responses import People

    people = People(table.sequences(), table.responses, np.zeros(len(table.starts) - 1, np.int64))
    models = [
        as_model(spec).replace(**{name: own[n].tolist() for name, own in values.items()})
        for n in range(VALUES)
    ]
    return least_time(lambda: [people.logs(m, people.runs(m, 0)).sum() for m in models], 4)


def side_by_side(model: Any, table: Table, values: dict[str, Any]) -> tuple[Any, float]:
    seeds, previous = np.zeros(len(table.starts) - 1, np.int64), np.full(len(table.labels), -1)
    given = values, table.sequences(), seeds, table.responses, previous
    return least_time(lambda: model.many_likelihoods(*given).sum(axis=0), 12)


def peak_rate() -> float:
    """Fused multiply-adds a second, on doubles, in chains that never wait."""
    from numba import njit

    from wuglab.learners.lanes import REGISTER, store
    from wuglab.learners.layout import opened

    @njit(fastmath={"contract"})
    def chains(workspace: Any, lanes: Any, steps: int) -> None:
        x = opened((0, 7), workspace, lanes)
        a, b, c, d, e, f, g = x[0], x[1], x[2], x[3], x[4], x[5], x[6]
        for _ in range(steps):
            a, b, c, d, e, f = a * g + g, b * g + g, c * g + g, d * g + g, e * g + g, f * g + g
        store(workspace, 0, a + b + c + d + e + f)

    width, steps = 2 * REGISTER, 10**7
    spare = np.full(8 * width + 32, 0.001)
    workspace = spare[-spare.ctypes.data % 256 // 8 :]
    return 6 * width * steps / least_time(lambda: chains(workspace, (0,) * width, steps), 4)[1]


def operations(name: str, table: Table, model: Any, full_rule: bool) -> float:
    """A count for one trial and value, from the equations, with all that is shared left out."""
    from wuglab.learners.repeats import repeats

    (trials, features), categories = table.items.shape, table.categories
    sequences = table.sequences()
    found, softmax = repeats(sequences, -1), (categories - (categories == 2)) * (EXP + 3) + 4
    distinct, stored = found.overall.distinct, found.comparisons / trials
    taught = 1 + (categories - 1) * np.mean(table.labels < 0)  # categories that a trial changes
    rule = categories + 9 + full_rule * (categories - 1) * (EXP + LOG + 2)
    if name == "prototype":
        return rule + softmax + categories * 3 * features + taught * (6 * features + LOG + 4)
    if name == "mpm":
        return rule + softmax + 3 * categories * features + taught * (2 * features + 3)
    if name in ("static", "boundary"):
        noisy = ERFC if categories == 2 else 54 * categories * (ERFC + EXP + 7)
        linear = (categories - 1) * features + (softmax if name == "static" else noisy)
        return rule + linear * distinct / trials
    if name == "alcove":
        units = len(model.unit_places(sequences.space))
        active = features * EXP + 2 * units if units == 2**features else units * (features + EXP)
        return rule + softmax + active + units * (3 * categories + features + 1) + 9 * categories
    if name == "sustain":
        learner = model.start(sequences.space)
        model.carry_on(learner, table.items[: table.starts[1]], table.labels[: table.starts[1]])
        clusters = 0.75 * len(model.clusters(learner.state))  # they are recruited early on
        own = features * (2 * EXP + LOG + 12) + clusters * (features * (EXP + 4) + EXP + LOG + 5)
        return rule + softmax + own
    pairs = min(distinct * (distinct + 1) / 2, found.pairs, found.comparisons) / trials
    return rule + pairs * (features + EXP) + categories * (stored + 4)


def compared(names: list[str], tables: list[str], seed: int) -> None:
    cases = []
    for title in tables:
        table = DATA[title]()
        space = table.sequences().space
        for name in names:
            spec, target, middles = MODELS[name]
            spec = (
                spec.replace(")", ", units=grid)")
                if name == "alcove" and space.items is None
                else spec
            )
            model = as_model(spec).replace(**({"noise": 0} if name == "gcm" else {}))
            for rule, more in RULES.items():
                values = values_near(model, middles | more, space, seed)
                cases.append((title, name, rule, target, model, (spec, tuple(table), values)))
    peak = peak_rate()
    print(
        f"Seed {seed}. {VALUES} values a call. The peak is {peak / 1e9:.0f} multiply-adds a ns.\n"
    )
    print("| data | model | varied | released, ns | now, ns | gain | target | arithmetic, ns |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    for (title, name, rule, target, model, (_, parts, values)), (expected, before) in zip(
        cases, from_release([case[-1] for case in cases]), strict=True
    ):
        table = Table(*parts)
        found, seconds = side_by_side(model, table, values)
        if not np.allclose(found, expected, rtol=1e-9, atol=0):
            raise SystemExit(f"{name} on {title} differs by {np.abs(found - expected).max():g}.")
        unit, gain = 1e9 / (VALUES * len(table.items)), before / seconds
        least = 1e9 * operations(name, table, model, rule != "lapse") / peak
        shown = f"{gain:.1f}x" if gain >= target else f"**{gain:.1f}x**"
        cells = title, name, rule, f"{before * unit:.1f}", f"{seconds * unit:.2f}", shown
        print(f"| {' | '.join(cells)} | {target}x | {least:.2f} |", flush=True)


def from_release(cases: list[Any]) -> list[tuple[Any, float]]:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cases"
        path.write_bytes(pickle.dumps(cases))
        # With -P, the modules beside this one cannot hide those of the same name.
        command = [os.environ["WUGLAB_RELEASED"], "-P", __file__, "--answer", str(path)]
        subprocess.run(command, env=environment, check=True)
        return pickle.loads(path.read_bytes())


def own_model(seed: int) -> None:
    print("\n| data | the how-to's compiled model, ns | mpm, ns | ratio |\n|---|--:|--:|--:|")
    for title in list(DATA)[:3]:
        table, times = DATA[title](), []
        for spec, middles in [(OWN, {"rate": 0.1, "sharpness": 20}), MODELS["mpm"][::2]]:
            model = as_model(spec)
            values = values_near(model, middles | RULES["lapse"], table.sequences().space, seed)
            times.append(1e9 * side_by_side(model, table, values)[1] / VALUES / len(table.items))
        print(f"| {title} | {times[0]:.2f} | {times[1]:.2f} | {times[0] / times[1]:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models", nargs="*", help=f"Of {', '.join(MODELS)} and own. By default all."
    )
    parser.add_argument("--data", default="", help="Tables whose names hold this text.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--answer", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.answer:
        cases = pickle.loads(given.answer.read_bytes())
        answers = [as_released(spec, Table(*parts), values) for spec, parts, values in cases]
        given.answer.write_bytes(pickle.dumps(answers))
        return
    if "WUGLAB_RELEASED" not in os.environ:
        sys.exit("Set WUGLAB_RELEASED to a Python in which the first release is installed.")
    if names := [name for name in MODELS if name in given.models or not given.models]:
        compared(names, [title for title in DATA if given.data in title], given.seed)
    if "own" in given.models or not given.models:
        own_model(given.seed)


if __name__ == "__main__":
    main()
