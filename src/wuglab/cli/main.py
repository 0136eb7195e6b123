"""The `wuglab` command."""

import atexit
import gc
import io
import sys
import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer

import wuglab
from wuglab.cli.checking import app as checking_commands
from wuglab.cli.options import (
    SPEC,
    Counts,
    Data,
    Folder,
    Quiet,
    Rule,
    Scheduler,
    Seed,
    SpaceFrom,
    Total,
    Workers,
    reads_trials,
)
from wuglab.cli.planning import app as planning_commands
from wuglab.cli.running import app as running_commands
from wuglab.cli.studies import app as study_commands
from wuglab.errors import InputError
from wuglab.fitting.local_pool import starts_workers

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.add_typer(checking_commands)
app.add_typer(study_commands)
app.add_typer(planning_commands)
app.add_typer(running_commands)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(wuglab.__version__)
        raise typer.Exit


@app.callback()
def _wuglab(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Models of how people learn categories from labeled and unlabeled examples."""


@app.command()
@starts_workers
def demo(
    out: Folder = Path("demo"),
    seed: Seed = 0,
    workers: Workers = None,
    quiet: Quiet = False,
) -> None:
    """Simulate a small study, compare the models on it, and write the report."""
    from wuglab.api.demo import SOURCE, STUDY

    print(f"Simulating {STUDY} from {SOURCE}, then fitting.", flush=True)
    print(wuglab.demo(out, seed=seed, workers=workers, progress=not quiet))
    print(f"\nReport: {out / 'report.html'}")


@app.command()
@reads_trials
def predict(
    data: Data,
    model: Annotated[str, typer.Option(metavar="SPEC", help=SPEC)],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write.")],
    study: SpaceFrom = None,
    seed: Seed = 0,
    **reading: Any,
) -> None:
    """Write the trial table with a model's probability of each response."""
    table = wuglab.predict(data, model, out=out, study=study, seed=seed, **reading)
    print(*table.attrs["reading"], f"Wrote {out}", sep="\n")


@app.command()
@reads_trials
@starts_workers
def compare(
    data: Data,
    out: Folder,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SPEC",
            help=f"{SPEC} Repeat it for each model.",
            show_default="the usual ones for such data",
        ),
    ] = None,
    study: SpaceFrom = None,
    counts: Counts = None,
    total: Total = None,
    by: Annotated[
        str | None,
        typer.Option(
            help="Who shares parameters. With mixed or mixed-condition, people share the "
            "learner's, and have response rules of their own. With pooled, condition or "
            "participant, each such group has one set. With hierarchical or "
            "hierarchical-condition, everyone has their own, shrunk toward the group.",
            show_default="mixed for trials, and otherwise pooled",
        ),
    ] = None,
    rule: Rule = None,
    search: Annotated[str, typer.Option(help="multistart or grid.")] = "multistart",
    grid: Annotated[
        list[str] | None, typer.Option(metavar="NAME=V,V", help="One parameter's grid values.")
    ] = None,
    starts: Annotated[int, typer.Option(help="Starting points of the search.")] = 8,
    folds: Annotated[int, typer.Option(help="Folds of held-out participants; 0 for none.")] = 5,
    intervals: Annotated[bool, typer.Option(help="Give each parameter a 95% interval.")] = True,
    draws: Annotated[
        int | None,
        typer.Option(help="The most parameter draws in a hierarchical fit.", show_default="16384"),
    ] = None,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
    **reading: Any,
) -> None:
    """Fit models to trials, counts or sorts, rank them, and write a report."""
    result = wuglab.compare(
        data,
        model,
        out=out,
        study=study,
        counts=counts,
        total=total,
        by=by,
        rule=rule,
        search=search,
        grid=grid,
        starts=starts,
        folds=folds,
        intervals=intervals,
        draws=draws,
        seed=seed,
        workers=workers,
        scheduler=scheduler,
        progress=not quiet,
        **reading,
    )
    print(result, f"\nReport: {out / 'report.html'}", sep="\n")


@app.command()
@reads_trials
def sort(
    items: Annotated[Path, typer.Argument(help="A table with item, features and label.")],
    model: Annotated[str, typer.Option(metavar="SPEC", help=SPEC)],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write.")],
    runs: Annotated[int, typer.Option(help="How many times to sort it.")] = 1,
    seed: Seed = 0,
    **reading: Any,
) -> None:
    """Have a model sort a table of items, a few of them labeled."""
    table = wuglab.sort(items, model, runs, out=out, seed=seed, **reading)
    undecided = int((table["pile"] == "undecided").sum())
    notes = [f"Undecided: {undecided:,} of {len(table):,} rows."] if undecided else []
    print(*table.attrs["reading"], *notes, f"Wrote {out}", sep="\n")


@app.command()
def models(
    specs: Annotated[list[str] | None, typer.Argument(metavar="[SPEC]...", help=SPEC)] = None,
) -> None:
    """List the models, with their parameters and defaults."""
    for (name, summary), rows in wuglab.models(*specs or []).groupby(
        ["model", "summary"], sort=False
    ):
        print(f"{name}: {summary}")
        for row in rows.to_dict("records"):
            values = f"one of {row['values']}" if row["values"] else "not fitted"
            if row["fitted"] != "no":
                values = f"fitted {row['fitted']} in {row['values']}".replace(" yes", "")
            print(f"  {row['parameter']:<18} default {row['default']}; {values}")
            print(textwrap.indent(textwrap.fill(row["meaning"], 78), " " * 21))
        print()
    print("'with prior': when category_means is given, or some participants never see a label.")
    print("'if asked': when you write parameter=fit. Give values in your data's own units.")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe may not take every name
    # Importing makes many objects and no garbage, and the collector would keep searching them.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
