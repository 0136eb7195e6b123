"""The researcher's view of a running study. Everything here needs the secret."""

import asyncio
import json
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field
from sqlalchemy import Engine, select

from wuglab.server import tables, tally
from wuglab.server.clerk import Clerk
from wuglab.server.curves import curves
from wuglab.server.database import snapshot
from wuglab.server.export import export_ids, export_to
from wuglab.server.guards import Secret, received
from wuglab.server.lab import Lab
from wuglab.server.messages import Refusal, Short
from wuglab.server.pages import render
from wuglab.server.runs import BOTS, PEOPLE, PILOTS, Run

_POOLS = (PEOPLE, PILOTS, BOTS)
_LISTED = 200
_IN_PROGRESS = ("live", "away")
_PRIVATE = {"Cache-Control": "no-store"}


class _Exclusion(BaseModel):
    run: int
    reason: Annotated[Short, Field(min_length=1)] | None


def dashboard_routes(clerk: Clerk, secret: Secret) -> APIRouter:
    async def signed_in(request: Request) -> None:
        secret.require(request)

    router = APIRouter(dependencies=[Depends(signed_in)])

    @router.get("/view")
    async def view(pool: str = PEOPLE, find: str = "") -> Response:
        facts = await clerk.do(lambda lab, now: _facts(lab, now, _known(pool), find.casefold()))
        failing = [row["id"] for row in facts["runs"] if row["errors"]][:20]
        errors = await asyncio.to_thread(_errors, clerk.store.engine, failing) if failing else {}
        return HTMLResponse(render("dashboard.html", **facts, errors=errors), headers=_PRIVATE)

    @router.post("/exclude")
    async def exclude(request: Request) -> dict[str, Any]:
        asked = await received(request, _Exclusion)

        def job(lab: Lab, _now: float) -> None:
            if asked.run not in lab.runs:
                raise Refusal(404, "run", "There is no such run.")
            lab.exclude(lab.runs[asked.run], asked.reason)

        await clerk.do(job)
        return {}

    @router.get("/data.zip")
    def data(pool: str = PEOPLE) -> Response:
        with tempfile.TemporaryDirectory() as scratch, snapshot(clerk.store.engine) as connection:
            folder = export_to(connection, Path(scratch, "data"), [_known(pool)]).folder
            archive = Path(shutil.make_archive(str(folder), "zip", folder))
            return Response(archive.read_bytes(), headers=_PRIVATE, media_type="application/zip")

    @router.get("/ids.csv")
    def ids() -> Response:
        with tempfile.TemporaryDirectory() as scratch, snapshot(clerk.store.engine) as connection:
            export_ids(connection, file := Path(scratch, "ids.csv"))
            return Response(file.read_bytes(), headers=_PRIVATE, media_type="text/csv")

    return router


def _known(pool: str) -> str:
    if pool not in _POOLS:
        raise Refusal(404, "pool", f"The pools are {', '.join(_POOLS)}.")
    return pool


def _facts(lab: Lab, now: float, pool: str, find: str) -> dict[str, Any]:
    runs = lab.of_pool(pool)
    status = {run.id: run.status(now) for run in runs}
    counts = Counter((run.condition, status[run.id]) for run in runs)
    others = sorted({name for _, name in counts} - {"complete", "dropped-out", *_IN_PROGRESS})
    # Runs of earlier versions are listed, so that they can be excluded, but are not counted.
    found = [run for run in reversed(lab.runs.values()) if run.pool == pool]
    found = [
        r for r in found if find in f"{r.name} {r.origin.get('id')} {r.status(now)}".casefold()
    ]
    waiting = [each for each in lab.pairing.lobby.values() if each.run.pool == pool]
    matches = [
        each for each in lab.pairing.matches.values() if each.live and each.runs[0].pool == pool
    ]
    return {
        "title": lab.study.title,
        "version": lab.version.number,
        "pool": pool,
        "pools": {name: len(lab.of_pool(name)) for name in _POOLS},
        "others": others,
        "conditions": [
            {
                "name": name,
                "target": target,
                "counts": Counter({s: n for (own, s), n in counts.items() if own == name}),
                "pilot": "./?" + urlencode({"pilot": name, "key": lab.pilot_key}),
            }
            for name, target in lab.study.targets.items()
        ],
        "turned_away": {name: n for (own, name), n in counts.items() if own is None},
        "curves": curves(lab, [r for r in runs if status[r.id] in ("complete", *_IN_PROGRESS)]),
        "paired": any(script["paired"] for script in lab.version.scripts.values()),
        "lobby": [
            (each.run.name, each.run.condition, each.stage, round(now - each.since))
            if lab.pairing.is_here(now, each.run)
            else (each.run.name, each.run.condition, "disconnected", round(now - each.since))
            for each in waiting
        ],
        "pairs": [
            (
                " and ".join(filter(None, [*(run.name for run in each.runs), each.model])),
                *(each.runs[0].condition, each.state.round, each.state.remaining),
                ", ".join(run.name for run in each.runs if each.state.owed(run.side)),
            )
            for each in matches[:_LISTED]
        ],
        "runs": [_row(lab, run, now) for run in found[:_LISTED]],
        "unlisted": max(0, len(found) - _LISTED),
    }


def _row(lab: Lab, run: Run, now: float) -> dict[str, Any]:
    done = 1 if run.exit == "complete" else run.progress.step / len(run.script["steps"])
    return {
        "id": run.id,
        "name": run.name + f" (version {run.version.number})" * (run.version is not lab.version),
        "recruited": run.origin.get("id", ""),
        "condition": run.condition or "",
        "status": run.status(now),
        "done": done if done or not run.exit else None,
        "minutes": ((run.ended or run.active) - run.joined) / 60 if run.ended or run.seen else None,
        "errors": run.tally[tally.ERRORS],
        "excluded": run.excluded,
    }


def _errors(engine: Engine, runs: list[int]) -> dict[int, str]:
    """Each run's latest."""
    events = tables.events.c
    failed = events.body.contains('"what":"error"') | events.body.contains('"what":"refused"')
    with engine.connect() as connection:
        rows = connection.execute(
            select(events.run, events.body).where(events.run.in_(runs), failed).order_by(events.seq)
        )
        return {run: json.loads(body).get("detail", "")[:300] for run, body in rows}
