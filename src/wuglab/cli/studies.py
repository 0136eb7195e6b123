"""The commands that take a study."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import wuglab
from wuglab.cli.options import (
    SPEC,
    Data,
    Folder,
    Quiet,
    Seed,
    Workers,
    reads_summaries,
    reads_trials,
)
from wuglab.fitting.local_pool import starts_workers

app = typer.Typer()

_STUDY = "A study file, or a built-in study's name."
StudyName = Annotated[str, typer.Argument(help=_STUDY)]


@app.command()
def studies(
    schema: Annotated[
        bool, typer.Option("--schema", help="Print the JSON Schema instead.")
    ] = False,
) -> None:
    """List the built-in studies."""
    if schema:
        print(json.dumps(wuglab.Study.json_schema(), indent=2))
        return
    for row in wuglab.studies().to_dict("records"):
        print(f"{row['study']}\n  {row['description']}\n  Conditions: {row['conditions']}\n")


@app.command()
def new(
    file: Annotated[Path, typer.Argument(help="The study file to write.")],
    source: Annotated[
        str, typer.Option("--from", metavar="STUDY", help=_STUDY)
    ] = "test-item-order",
) -> None:
    """Start a study file from another study."""
    print(
        wuglab.new(file, source), f"Wrote {file}. Edit it, then run wuglab preview on it.", sep="\n"
    )


@app.command()
def preview(
    study: StudyName,
    out: Folder,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SPEC", help=f"{SPEC} Repeat it for each.", show_default="three learners"
        ),
    ] = None,
    seed: Seed = 0,
) -> None:
    """Show a study's stimuli, each condition's schedule, and what each model predicts."""
    loaded = wuglab.load_study(study)
    wuglab.preview(loaded, model, out=out, seed=seed)
    print(loaded, f"\nReport: {out / 'report.html'}", sep="\n")


@app.command()
def simulate(
    study: StudyName,
    model: Annotated[str, typer.Option(metavar="SPEC", help=SPEC)],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write.")],
    participants: Annotated[
        int | None,
        typer.Option(help="How many in each condition.", show_default="the study's target"),
    ] = None,
    seed: Seed = 0,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add the probabilities behind each response.")
    ] = False,
) -> None:
    """Write the trial table, or the sort table, of simulated participants."""
    table = wuglab.simulate(
        study, model, participants, seed=seed, out=out, probabilities=probabilities
    )
    print(
        f"Wrote {len(table):,} rows of {table['participant'].nunique():,} simulated "
        f"participants to {out}"
    )


@app.command()
@reads_trials
def analyze(
    study: StudyName,
    data: Data,
    out: Folder,
    moves: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A board's move log, for leaps of faith.")
    ] = None,
    seed: Seed = 0,
    **reading: Any,
) -> None:
    """Run a study's own analyses, on people's or simulated responses."""
    report = wuglab.analyze(study, data, moves=moves, out=out, seed=seed, **reading)
    print(report, f"\nReport: {out / 'report.html'}", sep="\n")


@app.command()
@reads_summaries
@starts_workers
def fit_curves(
    study: StudyName,
    data: Annotated[Path, typer.Argument(help="A table of condition, block and error.")],
    model: Annotated[list[str], typer.Option(metavar="SPEC", help=f"{SPEC} Repeat it for each.")],
    out: Folder,
    orders: Annotated[int, typer.Option(help="Orders of the trials to average over.")] = 100,
    seed: Seed = 0,
    workers: Workers = None,
    quiet: Quiet = False,
    **reading: Any,
) -> None:
    """Fit models to a group's errors by block, by least squares."""
    report = wuglab.fit_curves(
        study,
        data,
        model,
        out=out,
        orders=orders,
        seed=seed,
        workers=workers,
        progress=not quiet,
        **reading,
    )
    print(report, f"\nReport: {out / 'report.html'}", sep="\n")


@app.command()
@starts_workers
def replicate(
    out: Folder,
    studies: Annotated[
        list[str] | None, typer.Argument(help="Built-in studies. By default all.")
    ] = None,
    seed: Seed = 0,
    workers: Workers = None,
    quiet: Quiet = False,
) -> None:
    """Redraw the papers' figures, and check each of their claims."""
    report = wuglab.replicate(studies, out=out, seed=seed, workers=workers, progress=not quiet)
    for row in report.tables["claims"].to_dict("records"):
        print(f"{row['verdict']:<17} {row['study']}: {row['claim']}")
    print("", report.introduction[0], f"Report: {out / 'report.html'}", sep="\n")
