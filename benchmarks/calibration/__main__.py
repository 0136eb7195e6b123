"""Runs every population on fresh simulated studies, prints the table, and checks the targets."""

import argparse
import logging
import secrets
import sys
from collections import defaultdict

import loky

from calibration import planned
from calibration.cases import CASES, FURTHER, Outcome

MEASURES = {
    "first": "true model first",
    "wrong": "wrong verdict",
    "taught": '"taught"',
    "falsely taught": '"taught", falsely',
    "covered": "intervals cover",
    "refused": "no verdict",
}
_LEARNER_ROWS = slice(2, 5)


def one_study(case: int, seed: int) -> Outcome:
    logging.getLogger("wuglab").setLevel(logging.ERROR)
    return CASES[case].outcome(seed)


def pooled(outcomes: list[Outcome]) -> Outcome:
    together = defaultdict(list)
    for outcome in outcomes:
        for measure, values in outcome.items():
            together[measure] += values
    return {measure: values for measure, values in together.items() if values}


def share(values: list[bool]) -> float:
    return sum(values) / len(values)


def print_row(name: str, outcome: Outcome) -> None:
    cells = [f"{sum(outcome[m])}/{len(outcome[m])}" if m in outcome else "" for m in MEASURES]
    print(f"| {' | '.join([name, *cells])} |", flush=True)


def shortfalls(by_case: dict[int, Outcome]) -> list[str]:
    bounds = {
        "wrong": (0, 0.05),
        "falsely taught": (0, 0.1),
        "covered": (0.9, 1),
        "refused": (1, 1),
    }
    learners = [by_case[n] for n in range(len(CASES))[_LEARNER_ROWS] if n in by_case]
    checks = [(CASES[case].name, outcome, bounds) for case, outcome in by_case.items()]
    checks.append(("All nulls", pooled([*by_case.values()]), {"falsely taught": (0, 0.05)}))
    checks.append(
        ("The three learners", pooled(learners), {"first": (0.85, 1), "taught": (0.7, 1)})
    )
    return [
        f"{name}: {MEASURES[measure]} in {share(outcome[measure]):.0%}"
        for name, outcome, wanted in checks
        for measure, (least, most) in wanted.items()
        if measure in outcome and not least <= share(outcome[measure]) <= most
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=40, help="of each population")
    parser.add_argument("--only", type=int, nargs="+", help="rows, counted from 0")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    print(f"Simulated data, seed {given.seed}.\n")
    print(f"| population | {' | '.join(MEASURES.values())} |\n|---|{'--:|' * len(MEASURES)}")
    pool = loky.get_reusable_executor(given.workers, env={"OMP_NUM_THREADS": "1"})

    def seeds(row: int, count: int) -> list[int]:
        return [(given.seed * 100 + row) * 10_000 + study for study in range(count)]

    rows, by_case = given.only or range(len(CASES) + 2), {}
    for case in (row for row in rows if row < len(CASES)):
        count = (given.studies + 1) // 2 if CASES[case] in FURTHER else given.studies
        outcomes = pool.map(one_study, [case] * count, seeds(case, count))
        by_case[case] = pooled(list(outcomes))
        print_row(CASES[case].name, by_case[case])
    print_row("All", pooled([*by_case.values()]))
    missed, count = shortfalls(by_case), 5 * given.studies
    if len(CASES) in rows:
        power, false_alarms = planned.promised_power(count, given.seed, given.workers)
        found = share(list(pool.map(planned.says_taught, seeds(len(CASES), count))))
        print(
            f"\nOver {count} studies each, power gives {power:.2f}, with false alarms in "
            f'{false_alarms:.1%}, and compare says "taught" in {found:.2f}.'
        )
        missed += ["power is not what compare does"] if abs(power - found) > 0.1 else []
    if len(CASES) + 1 in rows:
        found = share(list(pool.map(planned.curves_differ, seeds(len(CASES) + 1, count))))
        print(f"\nWith no difference, {found:.1%} of {count} learning-curve analyses find one.")
        # Two standard errors above the tests' level.
        missed += ["learning curves"] if found > 0.05 + 2 * (0.0475 / count) ** 0.5 else []
    if missed:
        sys.exit("\n".join(["\nShort of the targets:", *missed]))


if __name__ == "__main__":
    main()
