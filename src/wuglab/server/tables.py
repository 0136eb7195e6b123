"""The database's tables. A change here needs a migration. Times are seconds since 1970."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

metadata = MetaData()

settings = Table(
    "settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)
versions = Table(
    "versions",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("served", Double, nullable=False),
    Column("design", Text, nullable=False),
    Column("about", Text, nullable=False),
)
pictures = Table(
    "pictures",
    metadata,
    Column("version", ForeignKey("versions.number"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("png", LargeBinary, nullable=False),
)
pairs = Table(
    "pairs",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("seed", BigInteger, nullable=False),
    Column("model", Text, nullable=False),
    Column("made", Double, nullable=False),
)
runs = Table(
    "runs",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("version", ForeignKey("versions.number"), nullable=False),
    Column("pool", Text, nullable=False),
    Column("identity", Text, nullable=False, unique=True),
    Column("token", Text, nullable=False),
    Column("code", Text, nullable=False),
    Column("joined", Double, nullable=False),
    Column("origin", Text, nullable=False),
    Column("condition", Text),
    Column("arrangement", Integer, nullable=False),
    Column("deal", Text),
    Column("exit", Text),
    Column("ended", Double),
    Column("excluded", Text),
    Column("pair", ForeignKey("pairs.id")),
    Column("side", Integer, nullable=False),
    Column("stand_in", Boolean, nullable=False),
    # These two are current only after the exit. Before it, they come from replaying the events.
    Column("stored", Integer, nullable=False),
    Column("tally", Text, nullable=False),
    UniqueConstraint("pair", "side"),
)
# Rows of these three are only ever added.
events = Table(
    "events",
    metadata,
    Column("run", ForeignKey("runs.id"), primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("received", Double, nullable=False),
    Column("body", Text, nullable=False),
)
pair_moves = Table(
    "pair_moves",
    metadata,
    Column("pair", ForeignKey("pairs.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("received", Double, nullable=False),
    Column("side", Integer, nullable=False),
    Column("card", Integer, nullable=False),
    Column("bin", Integer, nullable=False),
    Column("rt_ms", Double),
    Column("input", Text),
)
picks = Table(
    "picks",
    metadata,
    Column("run", ForeignKey("runs.id"), primary_key=True),
    Column("trial", Integer, primary_key=True),
    Column("options", Text, nullable=False),
)
