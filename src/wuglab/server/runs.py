"""One person's, or one bot's, way through a study."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from wuglab.server.progress import Progress
from wuglab.server.script import Script
from wuglab.server.versions import Version

PEOPLE, PILOTS, BOTS = "people", "pilots", "bots"
LIVE_SECONDS = 30
NOT_OURS_TO_USE = ("withdrawn", "no-consent")
NEVER_BEGAN = ("no-consent", "wrong-device", "study-full")
_PREFIXES = {PEOPLE: "p", PILOTS: "pilot-", BOTS: "bot-"}


def run_name(number: int, pool: str) -> str:
    return f"{_PREFIXES[pool]}{number:04}"


def status_of(exit: str | None, excluded: str | None, stand_in: bool) -> str:
    """Only a `complete` run is in the study's main tables."""
    if excluded is not None and exit not in NOT_OURS_TO_USE:
        return "excluded"
    return "model-partner" if stand_in and exit == "complete" else exit or "unfinished"


@dataclass(eq=False, slots=True)
class Run:
    id: int
    version: Version
    pool: str
    identity: str
    token: str  # its hash
    code: str
    joined: float
    origin: dict[str, str]  # the recruiter's parameters, or a bot's model
    condition: str | None = None  # none for someone who was turned away
    deal: Any = None  # a Deal, until a restart after the exit
    arrangement: int = 0
    progress: Progress = field(default_factory=Progress)
    ended: float | None = None
    excluded: str | None = None  # the reason
    pair: int | None = None
    side: int = 0
    stand_in: bool = False  # a model took the place of a partner who did not come
    tally: Counter[str] = field(default_factory=Counter)  # for the dashboard
    seen: float = 0  # the last sign of life
    active: float = 0  # the last answer or move

    @property
    def name(self) -> str:
        return run_name(self.id, self.pool)

    @property
    def key(self) -> str:
        """Names the browser's outbox. Another database may have a run of the same number."""
        return f"{self.name}-{self.joined:.3f}"

    @property
    def script(self) -> Script:
        return self.version.scripts[self.condition or next(iter(self.version.scripts))]

    @property
    def exit(self) -> str | None:
        return self.progress.exit

    def status(self, now: float) -> str:
        status = status_of(self.exit, self.excluded, self.stand_in)
        if status != "unfinished":
            return status
        # It can still come back, with responses that were made offline.
        lapsed = now - self.active > 60 * self.script["settings"]["longest_gap_minutes"]
        return "dropped-out" if lapsed else "live" if now - self.seen < LIVE_SECONDS else "away"

    def holds_a_place(self, now: float) -> bool:
        return self.status(now) in ("complete", "live", "away") and not self.stand_in


@dataclass
class Changes:
    """What must be stored before anyone hears of it."""

    runs: dict[int, Run] = field(default_factory=dict)
    new_runs: set[int] = field(default_factory=set)
    events: list[dict[str, Any]] = field(default_factory=list)
    pairs: list[dict[str, Any]] = field(default_factory=list)
    pair_moves: list[dict[str, Any]] = field(default_factory=list)
    picks: list[dict[str, Any]] = field(default_factory=list)
    to_tell: dict[int, Run] = field(default_factory=dict)

    @property
    def any_rows(self) -> bool:
        return bool(self.runs or self.events or self.pairs or self.pair_moves or self.picks)
