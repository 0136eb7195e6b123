"""Whole commands against the first release's: time, memory and held-out loss.

    WUGLAB_RELEASED=/path/to/its/python python benchmarks/speed/fits.py [GROUP...]

The public tables are read from the folder `WUGLAB_SHARED`. Commands use every core, and their
kernels are compiled beforehand, except in the first demo. Memory is the most that a command and its
workers held at once, with shared pages counted once.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import psutil

DATA = Path(os.environ.get("WUGLAB_SHARED", Path(__file__).parents[3] / "shared")) / "data"
LISTENERS = [
    *(DATA / "kleinschmidt2015" / "exp1_trials.csv", "--features", "vot", "--columns"),
    "participant=subject,label=trueCat,response=respCat,condition=supCond+bvotCond",
    *("--labeled-when", "labeled=labeled", "--score-when", "labeled=unlabeled"),
]
TWIN = ["--model", "prototype", "--against", "prototype(unlabeled=ignore)"]
Job = tuple[str, list[object]]


class Run(NamedTuple):
    seconds: float
    megabytes: float
    loss: float | None

    def __str__(self) -> str:
        loss = "" if self.loss is None else f", loss {self.loss:.3f}"
        return f"{self.seconds:.1f} s, {self.megabytes:,.0f} MB{loss}"


def run(python: str, arguments: list[object], fresh: bool = False) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            n: v for n, v in os.environ.items() if n != "PYTHONPATH" or python == sys.executable
        }
        settings |= {"NUMBA_CACHE_DIR": f"{folder}/kernels"} if fresh else {}
        command = [
            python,
            "-m",
            "wuglab",
            *map(str, arguments),
            "--quiet",
            "--out",
            f"{folder}/out",
        ]
        started, most = time.perf_counter(), 0
        process = psutil.Popen(command, env=settings, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                most = max(most, sum(each.memory_full_info().pss for each in family))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.5)
        seconds, table = time.perf_counter() - started, Path(folder, "out", "comparison.csv")
        if not Path(folder, "out", "report.html").exists():
            sys.exit(f"{command} failed.")
        loss = pd.read_csv(table)["heldout_log_loss"].min() if table.exists() else None
        return Run(seconds, most / 1e6, loss)


def against_the_release(folder: Path) -> Iterator[Job]:
    # The release knows no problems, so each is a person in both.
    table = pd.read_csv(DATA / "benchmark" / "badham2017.csv.gz")
    table["participant"] = table["participant"] * 10 + table.pop("problem")
    table.to_csv(badham := folder / "badham.csv", index=False)
    hierarchical = ["--by", "hierarchical", "--model"]
    yield "first `demo`", ["demo"]
    yield "listeners, the default", ["compare", *LISTENERS]
    yield "listeners, hierarchical `prototype`", ["compare", *LISTENERS, *hierarchical, "prototype"]
    for model in ("gcm", "alcove"):
        yield f"Badham, hierarchical `{model}`", ["compare", badham, *hierarchical, model]
    yield "`recover test-item-order`", ["recover", "test-item-order"]
    power = ["power", "test-item-order", "--participants", 20]
    yield "`power`, the study's tests", [*power, *TWIN[:2]]
    yield "`power --against`", [*power, *TWIN]


def warm_up(python: str, folder: Path) -> None:
    few = folder / "few.csv"
    pd.read_csv(DATA / "benchmark" / "demircan2024.csv.gz").head(720).to_csv(few, index=False)
    run(python, ["demo"])
    options = ["--features", "x1,x2,x3,x4,x5", "--no-intervals", "--by", "hierarchical"]
    models = ["--model", "gcm", "--model", "alcove", "--model", "prototype", "--draws", 1024]
    run(python, ["compare", few, *options, *models, "--folds", 0])


def print_against_the_release(folder: Path, only: str) -> None:
    pythons = os.environ["WUGLAB_RELEASED"], sys.executable
    warm_up(pythons[0], folder)
    print("\n| job | first release | now | gain |\n|---|--:|--:|--:|")
    for name, arguments in against_the_release(folder):
        if only in name:
            then, now = (run(python, arguments, fresh="first" in name) for python in pythons)
            print(f"| {name} | {then} | {now} | {then.seconds / now.seconds:.2g}x |", flush=True)


def print_tables() -> None:
    print("\n| table | the default |\n|---|--:|")
    for path in sorted((DATA / "benchmark").glob("*.csv.gz")):
        scored = ["--score-when", "label="] if "kleinschmidt" in path.name else []
        found = run(sys.executable, ["compare", path, *scored])
        print(f"| `{path.name.partition('.')[0]}` | {found} |", flush=True)


def print_features() -> None:
    print("\n| features | `gcm` by condition |\n|---|--:|")
    for count in (6, 48):
        features = ",".join(f"x{number + 1}" for number in range(count))
        options = ["--features", features, "--model", "gcm", "--by", "condition", "--no-intervals"]
        found = run(
            sys.executable, ["compare", DATA / "benchmark" / "demircan2024.csv.gz", *options]
        )
        print(f"| {count} | {found} |", flush=True)


def main() -> None:
    groups = sys.argv[1:] or ["release", "tables", "features"]
    with tempfile.TemporaryDirectory() as folder:
        warm_up(sys.executable, Path(folder))
        for group, _, only in (each.partition(":") for each in groups):
            if group == "release":
                print_against_the_release(Path(folder), only)
            else:
                {"tables": print_tables, "features": print_features}[group]()


if __name__ == "__main__":
    main()
