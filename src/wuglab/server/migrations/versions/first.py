"""The first format of the database."""

from alembic import op
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    Text,
    UniqueConstraint,
)

revision, down_revision = "1", None


def upgrade() -> None:
    op.create_table(
        "settings",
        Column("name", Text, primary_key=True),
        Column("value", Text, nullable=False),
    )
    op.create_table(
        "versions",
        Column("number", Integer, primary_key=True, autoincrement=False),
        Column("digest", Text, nullable=False, unique=True),
        Column("served", Double, nullable=False),
        Column("design", Text, nullable=False),
        Column("about", Text, nullable=False),
    )
    op.create_table(
        "pictures",
        Column("version", Integer, ForeignKey("versions.number"), primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("name", Text, nullable=False),
        Column("png", LargeBinary, nullable=False),
    )
    op.create_table(
        "pairs",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("seed", BigInteger, nullable=False),
        Column("model", Text, nullable=False),
        Column("made", Double, nullable=False),
    )
    op.create_table(
        "runs",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("version", Integer, ForeignKey("versions.number"), nullable=False),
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
        Column("pair", Integer, ForeignKey("pairs.id")),
        Column("side", Integer, nullable=False),
        Column("stand_in", Boolean, nullable=False),
        Column("stored", Integer, nullable=False),
        Column("tally", Text, nullable=False),
        UniqueConstraint("pair", "side"),
    )
    op.create_table(
        "events",
        Column("run", Integer, ForeignKey("runs.id"), primary_key=True),
        Column("seq", Integer, primary_key=True),
        Column("received", Double, nullable=False),
        Column("body", Text, nullable=False),
    )
    op.create_table(
        "pair_moves",
        Column("pair", Integer, ForeignKey("pairs.id"), primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("received", Double, nullable=False),
        Column("side", Integer, nullable=False),
        Column("card", Integer, nullable=False),
        Column("bin", Integer, nullable=False),
        Column("rt_ms", Double),
        Column("input", Text),
    )
    op.create_table(
        "picks",
        Column("run", Integer, ForeignKey("runs.id"), primary_key=True),
        Column("trial", Integer, primary_key=True),
        Column("options", Text, nullable=False),
    )
