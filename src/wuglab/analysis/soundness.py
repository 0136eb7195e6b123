"""Signs that data were mistyped or miscoded, under which a comparison of models means nothing."""

import numpy as np
import scipy

from wuglab.data.arrays import Flags, Floats, Integers
from wuglab.data.space import Feature
from wuglab.data.trials import Trials

_STRETCH = 10  # times the range
_TAIL, _LEAST_ROWS = 0.05, 10  # the share of rows at either end that could be strays
_GAP = 2  # ranges of the others, beyond which a value is isolated
_NEARLY_ALL, _FEW = 0.8, 5

_PLAIN = 0.6  # the most that the distance to an item's category is, as a share of the next's
_CONSISTENT = 0.95
_MOST_LABELED, _MOST_UNLABELED = 200, 500  # of one problem's trials, that are compared


def stray_values(trials: Trials) -> list[str]:
    """A sentence for each feature whose range a few isolated values stretch tenfold."""
    found = (
        _strays_of(trials, feature, values)
        for feature, values in zip(trials.space.features, trials.sequences.items.T, strict=True)
        if not feature.levels and not np.isnan(values).all()
    )
    return [sentence for sentence in found if sentence]


def _strays_of(trials: Trials, feature: Feature, values: Floats) -> str:
    name, low, high, _ = feature
    if name in trials.reading.declared:
        reach = (_STRETCH - 1) * feature.span
        far = (values < low - reach) | (values > high + reach)
        if not far.any() or (far.mean() < 2 * _TAIL and _by_design(trials, far)):
            return ""
        usual = f"its range is given as {low:g} to {high:g}"
    else:
        core = _core(trials, values)
        if core is None:
            least, most = np.nanmin(values), np.nanmax(values)
            if 0 < _STRETCH * (most - least) <= feature.span:
                return (
                    f"{name} runs from {least:g} to {most:g}, but participants with nothing to "
                    f"score stretch that from {low:g} to {high:g}. Leave them out with --where."
                )
            return ""
        far = (values < core[0]) | (values > core[1])
        usual = f"its other values run from {core[0]:g} to {core[1]:g}"
    rows = np.flatnonzero(far)
    places = "; ".join(f"{values[row]:g} in {trials.place(row)}" for row in rows[:_FEW])
    if len(rows) > _FEW:
        places += f"; and as far out in {len(rows) - _FEW:,} more rows"
    return (
        f"{name} is {places}, but {usual}. Correct or remove such rows. If the values are "
        f"meant, give a range that holds them, in the study or with --range {name}=LOW,HIGH."
    )


def _core(trials: Trials, values: Floats) -> tuple[float, float] | None:
    """The range without the strays, if there are any."""
    known = values[~np.isnan(values)]
    if len(known) < _LEAST_ROWS:
        return None
    tail = max(1, int(_TAIL * len(known)))
    low, high = np.partition(known, [tail, -1 - tail])[[tail, -1 - tail]]
    whole = np.ptp(known)
    if whole <= _STRETCH * (high - low) * (1 - 1e-9):
        return None
    distinct = np.unique(known)
    while whole >= _STRETCH * (high - low) and whole > 0:
        gaps = np.maximum(low - distinct, distinct - high)
        near = distinct[gaps <= _GAP * (high - low)]
        if (near[0], near[-1]) == (low, high):
            far = (values < low) | (values > high)
            if low < high and not (_by_design(trials, far) or _is_sparse(trials, values, far)):
                # A feature with a long tail of its own needs more than that to be remarkable.
                own = min((high - low) / np.ptp(np.quantile(near, [0.1, 0.9])), 3 * _STRETCH)
                return (low, high) if whole >= own * (high - low) else None
            near = distinct[gaps <= gaps[gaps > 0].min()]
        low, high = near[0], near[-1]
    return None


def _owners(trials: Trials, rows: Flags) -> Flags:
    return np.logical_or.reduceat(rows, trials.sequences.starts[:-1])


def _by_design(trials: Trials, far: Flags) -> bool:
    """Whether nearly everyone in some condition met such an item."""
    conditions = np.unique(trials.conditions, return_inverse=True)[1]
    met = np.bincount(conditions, _owners(trials, far))
    return bool(((met > 1) & (met >= _NEARLY_ALL * np.bincount(conditions))).any())


def _is_sparse(trials: Trials, values: Floats, far: Flags) -> bool:
    """Many values of many people are neither slips nor a code for a missing value."""
    return len(np.unique(values[far])) > _FEW and int(_owners(trials, far).sum()) > _FEW


def below_chance(trials: Trials) -> list[str]:
    """The participants who reliably choose wrong answers more often than guessing would."""
    records, right = trials.records, _right_answers(trials)
    people = np.repeat(np.arange(len(records)), np.diff(records.sequences.starts))
    judged = (records.responses >= 0) & (right >= 0)
    hits, guessed = records.responses == right, _guessed(trials, people, right)

    def z(chances: Floats, rows: Flags) -> Floats:
        surplus, variance = (
            np.bincount(people[rows], each[rows], len(records))
            for each in (hits - chances, chances * (1 - chances))
        )
        scores: Floats = (surplus + 0.5) / np.sqrt(variance.clip(0.25))
        return scores

    even = 1 / records.choices
    tested = np.flatnonzero(np.bincount(people[judged], minlength=len(records)))
    p = scipy.special.ndtr(np.maximum(z(even, judged), z(guessed, judged))[tested])
    # Once Fisher's test shows that some people are below chance, each needs less evidence.
    some = scipy.special.chdtrc(2 * len(p), -2 * np.log(p.clip(1e-300)).sum()) < 0.001
    below = _discoveries(p, 0.1 if some else 0.025)
    # Someone who follows the labels has the right keys, whatever they make of other items.
    learned = z(even, judged & (records.sequences.labels >= 0)) > 3
    return [trials.participants[person] for person in tested[below] if not learned[person]]


def _discoveries(p: Floats, rate: float) -> Flags:
    """Benjamini and Hochberg's rule, with Storey's estimate of how many nulls are true."""
    ranked, nulls = np.sort(p), min(len(p), 2 * (p > 0.5).sum() + 2)
    passing = ranked[ranked * nulls <= rate * np.arange(1, len(p) + 1)]
    return p <= min(passing.max(initial=-1), 0.25)


def _guessed(trials: Trials, people: Integers, right: Integers) -> Floats:
    """The chance of each right answer, for a guesser with this person's bias and repetition."""
    records = trials.records
    responses, previous, problems = records.responses, records.previous, records.problems
    given, width = responses >= 0, records.offered.shape[1]
    counts = np.bincount(problems[given] * width + responses[given], minlength=records.offered.size)
    shares = counts.reshape(-1, width) + records.offered
    shares = shares / shares.sum(axis=1, keepdims=True)
    follows = given & (previous >= 0)
    repeats, expected, pairs = (
        np.bincount(people[follows], each[follows], len(records))
        for each in (responses == previous, shares[problems, previous], follows)
    )
    stays = ((repeats - expected) / (pairs - expected + 2)).clip(0)[people] * (previous >= 0)
    chances: Floats = stays * (previous == right) + (1 - stays) * shares[problems, right]
    return chances


def _right_answers(trials: Trials) -> Integers:
    """The label, or else the truth, or else what the labels make plain; -1 if none of them does."""
    records = trials.records
    space, items, labels, _ = records.sequences
    starts, right = records.problem_starts, np.where(labels >= 0, labels, trials.truth)
    # Until a label has been shown, nothing says which name goes with which category.
    shown = np.append(0, np.cumsum(labels >= 0))
    named = shown[1:] > shown[starts[records.problems]]
    unknown = named & (right < 0) & (records.responses >= 0)
    for problem in np.unique(records.problems[unknown]):
        first, end = starts[problem : problem + 2]
        known = first + np.flatnonzero(labels[first:end] >= 0)[-_MOST_LABELED:]
        asked = first + np.flatnonzero(unknown[first:end])
        asked = asked[:: len(asked) // _MOST_UNLABELED + 1]
        places = np.nan_to_num((items[np.append(known, asked)] - space.middle) / space.span)
        right[asked] = _plain_answers(places, labels[known])
    return np.where(named, right, -1)


def _plain_answers(items: Floats, labels: Integers) -> Integers:
    """For the items after the labeled ones, the category that is much the nearest, if one is."""
    count, categories = len(labels), np.unique(labels)
    if len(categories) < 2:
        return np.full(len(items) - count, -1)
    distances = scipy.spatial.distance.cdist(items, items[:count])
    np.fill_diagonal(distances, np.inf)
    nearest = np.stack([distances[:, labels == each].min(axis=1) for each in categories], 1)
    best, second = np.sort(nearest, axis=1)[:, :2].T
    plain = np.where(best < _PLAIN * second, categories[nearest.argmin(axis=1)], -1)
    # Labels that were reversed, or are a matter of chance, do not foretell one another.
    checked = (plain[:count] >= 0) & (np.bincount(labels)[labels] > 1)
    if (plain[:count] == labels)[checked].sum() < _CONSISTENT * checked.sum():
        plain[:] = -1
    return plain[count:]
