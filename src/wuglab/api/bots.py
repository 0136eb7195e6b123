"""`wuglab bots`."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from wuglab import limits
from wuglab.data.seeds import checked_seed
from wuglab.errors import InputError
from wuglab.learners.spec import AnySpec, as_any_model
from wuglab.robots.crowd import Crowd, Habits, send_crowd
from wuglab.server.recruiters import SECRET_VARIABLE


def bots(
    url: str,
    participants: int,
    model: AnySpec | None = None,
    *,
    pace: float = 0,
    refresh: float = 0,
    drop_out: float = 0,
    patience: float = 120,
    seed: int = 0,
) -> Crowd:
    """Send model-driven participants through a served study, all at once.

    `pace` is the seconds that a response takes, `refresh` the chance of a reload after one, and
    `drop_out` the share who leave part way. A bot gives up after `patience` seconds of outage.
    """
    if type(participants) is not int or not 1 <= participants <= limits.BOTS:
        raise InputError(f"--participants must be from 1 to {limits.BOTS:,}, not {participants}.")
    if not (0 <= pace <= 3600 and 0 <= refresh < 1 and 0 <= drop_out <= 1 and patience > 0):
        raise InputError("--refresh and --drop-out are shares, and --pace and --patience seconds.")
    chosen = None if model is None else as_any_model(model)
    if chosen is not None:
        chosen.require_values()
    habits = Habits(chosen, pace, refresh, drop_out, patience, checked_seed(seed))
    stop = Event()
    # In a thread, since a notebook's own already has an event loop.
    with ThreadPoolExecutor(1) as thread:
        crowd = send_crowd(url, participants, habits, os.environ.get(SECRET_VARIABLE, ""), stop)
        try:
            return thread.submit(asyncio.run, crowd).result()
        finally:
            stop.set()
