"""A Lab in the database: writing its changes, and building it again after a restart."""

import json
import secrets
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import Connection, bindparam, func, or_, select, text
from sqlalchemy.exc import OperationalError

from wuglab.design.study import Study
from wuglab.errors import InputError
from wuglab.server import tables
from wuglab.server.database import Address, explained, file_of, named, open_database, url_of
from wuglab.server.deals import Deal
from wuglab.server.lab import Lab
from wuglab.server.messages import Event
from wuglab.server.pairing import Match, board_of, first_state
from wuglab.server.progress import Progress
from wuglab.server.runs import Changes, Run
from wuglab.server.versions import Version, about, design_of, digest_of, own_pictures

_LOCK_SECONDS = 3  # for a server that has just been stopped to let go
_ADVISORY_LOCK = int.from_bytes(b"wuglab")
_UPDATE_RUN = tables.runs.update().where(tables.runs.c.id == bindparam("run_id"))
_OPEN = or_(tables.runs.c.exit.is_(None), tables.runs.c.exit == "timed-out")


class Store:
    """The Lab's memory must match the database, so only one server may use it."""

    def __init__(self, study: Study, address: Address) -> None:
        self.study, self.url = study, url_of(address)
        design, pictures = design_of(study), own_pictures(study)
        with ExitStack() as self._resources, explained(self.url):
            self._lock_file()
            self.engine = open_database(self.url, create=True)
            self._resources.callback(self.engine.dispose)
            self._writer = self._connect()
            self._resources.callback(self._disconnect)
            with self._writer.begin():
                self.version, self.is_new_version = self._register(design, pictures)
                self.pilot_key = self._pilot_key()
            self._resources = self._resources.pop_all()

    def close(self) -> None:
        self._resources.close()

    def _lock_file(self) -> None:
        if file := file_of(self.url):
            try:
                self._resources.enter_context(
                    FileLock(f"{file}.lock", _LOCK_SECONDS, thread_local=False)
                )
            except Timeout:
                raise self._in_use() from None
            except OSError as error:
                raise InputError(f"Cannot write to {file.parent}: {error.strerror}.") from None

    def _connect(self) -> Connection:
        connection = self.engine.connect()
        if self.engine.dialect.name == "postgresql":
            try:
                with connection.begin():
                    connection.execute(text(f"SET LOCAL lock_timeout = '{_LOCK_SECONDS}s'"))
                    connection.execute(select(func.pg_advisory_lock(_ADVISORY_LOCK)))
                    connection.execute(text("SET synchronous_commit = on"))
            except OperationalError:
                connection.close()
                raise self._in_use() from None
        return connection

    def _disconnect(self) -> None:
        # Back in the pool, it would keep its lock.
        if not self._writer.closed:
            self._writer.invalidate()
            self._writer.close()

    def _in_use(self) -> InputError:
        return InputError(f"Another wuglab server is using {named(self.url)}. Stop it first.")

    def _register(self, design: dict[str, Any], pictures: dict[str, bytes]) -> tuple[int, bool]:
        table, digest, run = tables.versions, digest_of(self.study, pictures), self._writer.execute
        known = {row.digest: row.number for row in run(select(table.c.digest, table.c.number))}
        number = known.get(digest, len(known) + 1)
        current = {"served": time.time(), "about": json.dumps(about(self.study))}
        if digest in known:
            run(table.update().where(table.c.number == number).values(current))
            return number, False
        run(
            table.insert(),
            {"number": number, "digest": digest, "design": json.dumps(design)} | current,
        )
        for place, (name, png) in enumerate(pictures.items()):
            run(
                tables.pictures.insert(),
                {"version": number, "number": place, "name": name, "png": png},
            )
        return number, True

    def _pilot_key(self) -> str:
        table, fresh = tables.settings, secrets.token_urlsafe(12)
        known = self._writer.scalar(select(table.c.value).where(table.c.name == "pilot_key"))
        if known is None:
            self._writer.execute(table.insert(), {"name": "pilot_key", "value": fresh})
        return known or fresh

    def pictures(self, version: int) -> dict[str, bytes]:
        wanted = select(tables.pictures).where(tables.pictures.c.version == version)
        with self.engine.connect() as connection:
            return {row.name: row.png for row in connection.execute(wanted)}

    def commit(self, changes: Changes) -> None:
        """In one transaction, which is on disk when this returns."""
        new = [changes.runs[number] for number in sorted(changes.new_runs)]
        old = [run for run in changes.runs.values() if run.id not in changes.new_runs]
        with self._writer.begin():
            for statement, rows in (
                (tables.pairs.insert(), changes.pairs),
                (tables.runs.insert(), [_lasting(run) | _changing(run) for run in new]),
                (_UPDATE_RUN, [{"run_id": run.id} | _changing(run) for run in old]),
                (tables.events.insert(), changes.events),
                (tables.pair_moves.insert(), changes.pair_moves),
                (tables.picks.insert(), changes.picks),
            ):
                if rows:
                    self._writer.execute(statement, rows)

    def reload(self, now: float) -> Lab:
        """After a failure, when it is not known what was stored."""
        self._disconnect()
        self._writer = self._connect()
        return self.load(now)

    def load(self, now: float) -> Lab:
        run = self._writer.execute
        with self._writer.begin():
            versions = {
                row.number: Version(row.number, json.loads(row.design))
                for row in run(select(tables.versions))
            }
            lab = Lab(self.study, versions[self.version], self.pilot_key)
            columns = (column for column in tables.runs.c if column.name != "deal")
            for row in run(select(*columns).order_by(tables.runs.c.id)):
                lab.add(_run_of(row, versions))
            self._load_pairs(lab, now)
            for number, deal in run(
                select(tables.runs.c.id, tables.runs.c.deal).where(_OPEN)
            ).all():
                self._replay(lab, lab.runs[number], Deal.of_json(deal))
            # Nobody is to blame for the time that the server was down.
            stopped = self._writer.scalar(select(func.max(tables.events.c.received))) or 0
            stopped = max([stopped, *(each.joined for each in lab.runs.values())])
            for each in lab.runs.values():
                each.active += now - stopped
        return lab

    def _replay(self, lab: Lab, run: Run, deal: Deal) -> None:
        table, count = tables.events, len(run.version.space.categories)
        rows = self._writer.execute(
            select(table.c.body, table.c.received)
            .where(table.c.run == run.id)
            .order_by(table.c.seq)
        ).all()
        events = [Event.model_validate_json(row.body) for row in rows]
        if run.script["pools"]:
            for pick in self._writer.execute(
                select(tables.picks).where(tables.picks.c.run == run.id)
            ):
                deal.options[pick.trial] = json.loads(pick.options)
        run.deal, run.tally, exit = deal, Counter(), run.exit
        run.progress = Progress().after(events, run.script, deal, count)
        run.progress.exit, run.active = exit, rows[-1].received if rows else run.joined
        lab.count(run, Progress(), events)

    def _load_pairs(self, lab: Lab, now: float) -> None:
        members, moves, table = defaultdict(list), defaultdict(list), tables.pair_moves
        for run in lab.runs.values():
            members[run.pair].append(run)
        for row in self._writer.execute(select(table).order_by(table.c.pair, table.c.number)):
            moves[row.pair].append((row.side, row.card, row.bin))
        for row in self._writer.execute(select(tables.pairs)):
            state = first_state(board_of(members[row.id][0]), row.seed).replay(moves[row.id])
            lab.pairing.add(now, Match(row.id, members[row.id], row.model, state, now))


_LASTING = ("id", "pool", "identity", "code", "joined", "condition", "arrangement")
_CHANGING = ("token", "ended", "excluded", "pair", "side", "stand_in")


def _lasting(run: Run) -> dict[str, Any]:
    own = {name: getattr(run, name) for name in _LASTING}
    return own | {"version": run.version.number, "deal": run.deal and run.deal.as_json()}


def _changing(run: Run) -> dict[str, Any]:
    own = {name: getattr(run, name) for name in _CHANGING}
    packed = {"origin": json.dumps(run.origin), "tally": json.dumps(run.tally)}
    return own | packed | {"exit": run.exit, "stored": run.progress.stored}


def _run_of(row: Any, versions: dict[int, Version]) -> Run:
    return Run(
        **{name: getattr(row, name) for name in (*_LASTING, *_CHANGING)},
        version=versions[row.version],
        origin=json.loads(row.origin),
        progress=Progress(row.stored, exit=row.exit),
        tally=Counter(json.loads(row.tally)),
    )
