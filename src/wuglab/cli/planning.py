"""The commands that improve and test a design."""

from pathlib import Path
from typing import Annotated

import typer

import wuglab
from wuglab.cli.options import SPEC, Folder, Quiet, Rule, Scheduler, Seed, Workers
from wuglab.cli.studies import StudyName
from wuglab.errors import InputError
from wuglab.fitting.local_pool import starts_workers

app = typer.Typer()

Models = Annotated[
    list[str] | None,
    typer.Option(
        metavar="SPEC", help=f"{SPEC} Repeat it.", show_default="the study's, or three learners"
    ),
]
Fit = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Take parameter values from this comparison.")
]
Starts = Annotated[int, typer.Option(help="Starting points of each fit.")]
Folds = Annotated[
    int | None,
    typer.Option(help="Folds of held-out participants; 0 chooses by AIC.", show_default="5"),
]


@app.command()
@starts_workers
def optimize(
    study: StudyName,
    goal: Annotated[str, typer.Option(help="discriminate, teach or steer.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The study file to write.")],
    model: Models = None,
    objective: Annotated[
        str | None, typer.Option(help="To discriminate: recovery, information or disagreement.")
    ] = None,
    one_boundary: Annotated[
        bool, typer.Option("--one-boundary", help="Avoid designs that give a model several.")
    ] = False,
    target: Annotated[float | None, typer.Option(help="To steer: the boundary wanted.")] = None,
    fit: Fit = None,
    designs: Annotated[int, typer.Option(help="How many to try.")] = 1500,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
) -> None:
    """Search for a better design, within what the study file lets vary."""
    from wuglab.api.optimize import report_folder

    result = wuglab.optimize(
        study,
        goal,
        model,
        out=out,
        objective=objective,
        one_boundary=one_boundary,
        target=target,
        fit=fit,
        designs=designs,
        seed=seed,
        workers=workers,
        scheduler=scheduler,
        progress=not quiet,
    )
    print(result, f"\nWrote {out}", f"Report: {report_folder(out) / 'report.html'}", sep="\n")


@app.command()
@starts_workers
def recover(
    study: StudyName,
    out: Folder,
    model: Models = None,
    by: Annotated[
        str | None, typer.Option(help="mixed, pooled or participant.", show_default="as compare")
    ] = None,
    participants: Annotated[
        int | None, typer.Option(help="In each condition.", show_default="the study's target")
    ] = None,
    repeats: Annotated[
        int | None, typer.Option(help="Studies from each model.", show_default="20, or 2")
    ] = None,
    fit: Fit = None,
    rule: Rule = None,
    starts: Starts = 8,
    folds: Folds = None,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
) -> None:
    """Simulate a study from each model, and see whether fitting finds the true one."""
    report = wuglab.recover(
        study,
        model,
        out=out,
        by=by,
        participants=participants,
        repeats=repeats,
        fit=fit,
        rule=rule,
        starts=starts,
        folds=folds,
        seed=seed,
        workers=workers,
        scheduler=scheduler,
        progress=not quiet,
    )
    print(report, f"\nReport: {out / 'report.html'}", sep="\n")


@app.command()
@starts_workers
def power(
    study: StudyName,
    model: Annotated[list[str], typer.Option(metavar="SPEC", help="What people are like.")],
    participants: Annotated[
        list[str] | None,
        typer.Option(
            metavar="N,N", help="In each condition.", show_default="half, once and twice the target"
        ),
    ] = None,
    against: Annotated[
        list[str] | None, typer.Option(metavar="SPEC", help="Rivals, for a comparison of models.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to write.")] = None,
    alpha: Annotated[float, typer.Option(help="The tests' level.")] = 0.05,
    repeats: Annotated[
        int | None, typer.Option(help="Studies of each size.", show_default="200, or 20")
    ] = None,
    fit: Fit = None,
    rule: Rule = None,
    starts: Starts = 8,
    folds: Folds = None,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
) -> None:
    """The chance that a study's own tests, or a comparison of models, succeed."""
    try:
        sizes = [int(size) for size in ",".join(participants).split(",")] if participants else None
    except ValueError:
        raise InputError("--participants takes whole numbers, as in 10,20,40.") from None
    report = wuglab.power(
        study,
        model,
        sizes,
        against=against,
        out=out,
        alpha=alpha,
        repeats=repeats,
        fit=fit,
        rule=rule,
        starts=starts,
        folds=folds,
        seed=seed,
        workers=workers,
        scheduler=scheduler,
        progress=not quiet,
    )
    print(report, *[f"\nReport: {out / 'report.html'}"] if out else [], sep="\n")
