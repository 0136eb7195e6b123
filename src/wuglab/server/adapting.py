"""An adaptive phase's items, each worked out one trial ahead for every possible response."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from wuglab.data.arrays import NO_RESPONSE
from wuglab.data.layout import TASKS
from wuglab.server.lab import Lab
from wuglab.server.messages import Refusal
from wuglab.server.runs import BOTS, Run

_PICKERS: dict[str, Any] = {}


def options_job(run: Run, place: int) -> Callable[[], list[int]] | None:
    """The slow part, which needs nothing more from the Lab. None if it has been done."""
    steps, progress = run.script["steps"], run.progress
    if run.exit or not progress.step <= place < len(steps) or "pool" not in steps[place]:
        raise Refusal(404, "ahead", "That is no adaptive trial of this run.")
    step, deal = steps[place], run.deal
    if step["trial"] in deal.options:
        return None
    due = [each for each in steps[progress.step : place] if "trial" in each]
    if due and (
        due[1:] or due[0].get("pool") != step["pool"] or due[0]["trial"] not in deal.options
    ):
        raise Refusal(409, "ahead", "That trial is too far ahead.")
    trials = [trial for trial, _ in progress.history]
    items, labels = deal.items[trials], deal.label[trials]
    responses = [
        choice if choice is not None and TASKS[deal.task[trial]] == "classify" else NO_RESPONSE
        for trial, choice in progress.history
    ]
    pool = run.script["pools"][step["pool"]]
    if due:
        shown = progress.picked(due[0], deal)
        items, labels = np.vstack([items, pool["items"][shown]]), [*labels, pool["label"][shown]]
        responses.append(NO_RESPONSE)
    return partial(_options, run.version.space, pool, items, labels, responses, bool(due))


def _options(space: Any, pool: dict[str, Any], *history: Any) -> list[int]:
    from wuglab.simulation.adaptive import Picker

    name = json.dumps([pool, str(space)])
    if name not in _PICKERS:
        _PICKERS[name] = Picker.of(space, pool)
    return _PICKERS[name].options(*history)


def offer(lab: Lab, run: Run, place: int, options: list[int] | None) -> list[dict[str, Any]]:
    """Stored before anyone sees them. The first to be worked out stand."""
    step = run.script["steps"][place]
    if run.exit:
        raise Refusal(404, "ahead", "This run has ended.")
    if step["trial"] not in run.deal.options:
        if options is None:  # the Lab was rebuilt in between, without them
            raise Refusal(503, "storage", "Not stored. Try again.")
        run.deal.options[step["trial"]] = options
        lab.changes.picks.append(
            {"run": run.id, "trial": step["trial"], "options": json.dumps(options)}
        )
    pool = run.script["pools"][step["pool"]]
    return [
        {"card": card, "item": pool["items"][card] if run.pool == BOTS else card}
        | ({"label": pool["label"][card]} if pool["label"][card] >= 0 else {})
        for card in run.deal.options[step["trial"]]
    ]
