"""The one path to the Lab. No result leaves it until what caused it is on disk.

Jobs that arrive during one commit share the next, so a busy server waits for the disk no more often
than a quiet one. If anything fails, the Lab is thrown away and built again from the database.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from wuglab.server.lab import Lab
from wuglab.server.messages import Refusal
from wuglab.server.pairing import HEARTBEAT_SECONDS
from wuglab.server.store import Store

Result = TypeVar("Result")
Job = Callable[[Lab, float], Any]
Mailbox = asyncio.Queue[dict[str, Any] | None]  # for one socket; None closes it

_TICKS_A_SECOND = 2
_LONGEST_BATCH = 0.02  # seconds, so that a crowd's arrival does not hold up the first reply
_log = logging.getLogger("wuglab")


class Clerk:
    def __init__(self, store: Store) -> None:
        self.store, self.mailboxes = store, dict[int, Mailbox]()
        self._lab: Lab | None = store.load(time.time())
        self._jobs = asyncio.Queue[tuple[Job, asyncio.Future[Any]]]()
        self._writer = ThreadPoolExecutor(1)

    async def do(self, job: Callable[[Lab, float], Result]) -> Result:
        """The job gets the Lab and the time."""
        result = asyncio.get_running_loop().create_future()
        self._jobs.put_nowait((job, result))
        return await result

    async def work(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._keep_time())
                while True:
                    await self._batch([await self._jobs.get()])
        finally:
            self._writer.shutdown()

    async def _batch(self, taken: list[tuple[Job, asyncio.Future[Any]]]) -> None:
        loop, outcomes = asyncio.get_running_loop(), list[Any]()
        try:
            lab = self._lab = self._lab or await loop.run_in_executor(
                self._writer, self.store.reload, time.time()
            )
            began = time.monotonic()
            for job, _ in taken:
                try:
                    outcomes.append(job(lab, time.time()))
                except Refusal as refusal:
                    outcomes.append(refusal)
                if not self._jobs.empty() and time.monotonic() - began < _LONGEST_BATCH:
                    taken.append(self._jobs.get_nowait())
            changes = lab.take_changes()
            if changes.any_rows:
                await loop.run_in_executor(self._writer, self.store.commit, changes)
            for number in changes.to_tell.keys() & self.mailboxes.keys():
                self.mailboxes[number].put_nowait(lab.pairing.status(time.time(), lab.runs[number]))
        except Exception:
            _log.exception("Could not store the latest changes. Their senders will try again.")
            self._lab = None
            outcomes = [Refusal(503, "storage", "Not stored. Try again.") for _ in taken]
            for mailbox in self.mailboxes.values():
                mailbox.put_nowait(None)
        for (_, result), outcome in zip(taken, outcomes, strict=True):
            if not result.done():
                (result.set_exception if isinstance(outcome, Refusal) else result.set_result)(
                    outcome
                )
        await asyncio.sleep(0 if self._lab else 1)

    async def _keep_time(self) -> None:
        while True:
            for _ in range(HEARTBEAT_SECONDS * _TICKS_A_SECOND):
                await asyncio.sleep(1 / _TICKS_A_SECOND)
                try:
                    await self.do(lambda lab, now: lab.pairing.tick(now))
                except Refusal:
                    continue
            # The server asks, since a browser slows the timers of a tab that is out of sight.
            for mailbox in self.mailboxes.values():
                mailbox.put_nowait({"stage": "ping"})
