"""The commands that run a study with people."""

from pathlib import Path
from typing import Annotated

import typer

import wuglab
from wuglab.cli.options import SPEC, Folder, Seed
from wuglab.cli.studies import StudyName

app = typer.Typer()

_DATABASE = "An SQLite file, or a postgresql:// URL."


@app.command()
def serve(
    study: StudyName,
    db: Annotated[str, typer.Option(metavar="PATH_OR_URL", help=_DATABASE)],
    port: Annotated[int, typer.Option(help="0 takes any that is free.")] = 8000,
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other computers in.")] = "127.0.0.1",
) -> None:
    """Run a study with people, in their browsers."""
    wuglab.serve(study, db, port, host=host)


@app.command()
def bots(
    url: Annotated[str, typer.Argument(help="The participants' address, or a pilot link.")],
    participants: Annotated[int, typer.Option(help="How many, all at once.")],
    model: Annotated[
        str | None, typer.Option(metavar="SPEC", help=SPEC, show_default="one that suits")
    ] = None,
    pace: Annotated[float, typer.Option(metavar="SECONDS", help="The time a response takes.")] = 0,
    refresh: Annotated[float, typer.Option(help="The chance of a reload after a response.")] = 0,
    drop_out: Annotated[float, typer.Option(help="The share who leave part way.")] = 0,
    patience: Annotated[
        float, typer.Option(metavar="SECONDS", help="The longest outage to wait through.")
    ] = 120,
    seed: Seed = 0,
) -> None:
    """Send model-driven participants through a served study."""
    habits = {"pace": pace, "refresh": refresh, "drop_out": drop_out, "patience": patience}
    crowd = wuglab.bots(url, participants, model, seed=seed, **habits)
    print(crowd)
    raise typer.Exit(0 if crowd.succeeded else 1)


@app.command()
def export(
    db: Annotated[str, typer.Argument(help=_DATABASE)],
    out: Folder,
    include_bots: Annotated[
        bool, typer.Option("--include-bots", help="Marked as simulated.")
    ] = False,
    include_pilots: Annotated[
        bool, typer.Option("--include-pilots", help="From pilot links.")
    ] = False,
    ids: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the recruiters' ids here.")
    ] = None,
) -> None:
    """Write a study's data as a Psych-DS data set."""
    print(wuglab.export(db, out, include_bots=include_bots, include_pilots=include_pilots, ids=ids))
