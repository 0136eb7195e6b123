"""Many bots at once."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass
from threading import Event

import aiohttp
import numpy as np
import pandas as pd
from yarl import URL

from wuglab.data.seeds import derived_seed
from wuglab.errors import InputError
from wuglab.robots.bot import DROPPED_OUT, Bot
from wuglab.robots.bot import Habits as Habits
from wuglab.robots.line import Line, Stuck
from wuglab.robots.minds import USUAL

_FAILED = "failed: "
_FIRST_CONTACT_SECONDS = 10


@dataclass(frozen=True, repr=False)
class Crowd:
    bots: list[Bot]
    seconds: float

    @property
    def succeeded(self) -> bool:
        """Whether all reached an exit, apart from those who were told to drop out."""
        return not any(bot.outcome.startswith(_FAILED) for bot in self.bots)

    @property
    def outcomes(self) -> pd.DataFrame:
        rows = [(bot.name, bot.outcome, bot.line.stored) for bot in self.bots]
        return pd.DataFrame(rows, columns=["participant", "outcome", "events"])

    def __repr__(self) -> str:
        counts = Counter(bot.outcome for bot in self.bots)
        lines = [
            f"{count:,} {outcome}" + " as asked" * (outcome == DROPPED_OUT)
            for outcome, count in counts.items()
        ]
        waits = [1000 * wait for bot in self.bots for wait in bot.line.waits]
        if waits:
            lines.append(
                f"{len(waits):,} events saved in {self.seconds:.1f} s. Half took under "
                f"{np.median(waits):.0f} ms, and 95% under {np.percentile(waits, 95):.0f} ms."
            )
        return "\n".join(
            [*lines, "These are simulated participants. Export them with --include-bots."]
        )


async def send_crowd(address: str, count: int, habits: Habits, secret: str, stop: Event) -> Crowd:
    try:
        url = URL(address if "://" in address else f"http://{address}")
        if url.scheme not in ("http", "https") or not url.host:
            raise ValueError
    except ValueError:
        raise InputError(f"'{address}' is not an address such as http://127.0.0.1:8000.") from None
    link, url = dict(url.query), url.with_query(None).with_fragment(None)
    connector, patience = (
        aiohttp.TCPConnector(limit=0),
        aiohttp.ClientTimeout(sock_read=30, sock_connect=10),
    )
    async with aiohttp.ClientSession(connector=connector, timeout=patience) as client:
        try:
            study = await Line(client, url, min(habits.patience, _FIRST_CONTACT_SECONDS)).ask(
                "study"
            )
        except Stuck as error:
            raise InputError(str(error)) from None
        label = (
            repr(habits.model) if habits.model else " or ".join(USUAL[n] for n in study["tasks"])
        )
        bots = [
            Bot(
                *(Line(client, url, habits.patience), habits, label, link, secret),
                derived_seed(habits.seed, "bot", number),
                leaves=number < round(habits.drop_out * count),
            )
            for number in range(count)
        ]
        began, tasks = time.monotonic(), [asyncio.create_task(_see_through(bot)) for bot in bots]
        try:
            everyone = asyncio.gather(*tasks)
            while not everyone.done() and not stop.is_set():
                await asyncio.wait([everyone], timeout=0.5)
            if everyone.done():
                everyone.result()
        finally:
            for task in tasks:
                task.cancel()
        return Crowd(bots, time.monotonic() - began)


async def _see_through(bot: Bot) -> None:
    try:
        await bot.take_part()
    except Stuck as error:
        bot.outcome = f"{_FAILED}{error}"
