"""The store's tables. They are a file format: docs/formats.md describes each column.

To change one, raise `STORE_VERSION`, migrate in `Database.check`, and add a fixture.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

tables = MetaData()

# SQLite numbers rows by itself only if the key's type is spelled INTEGER.
_RowNumber = BigInteger().with_variant(Integer, "sqlite")

# One row. Whoever changes the journal or the snapshot locks it first.
state = Table(
    "kinlearn_state",
    tables,
    Column("version", Integer, nullable=False),
    Column("head", BigInteger, nullable=False),
    Column("snapshot", Text, nullable=False),
    Column("snapshot_step", BigInteger, nullable=False),
    Column("learner", Text, nullable=False),
    Column("lease_end", Double, nullable=False),
)

decisions = Table(
    "kinlearn_decisions",
    tables,
    Column("number", _RowNumber, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("time", Double, nullable=False),
    Column("task", Text, nullable=False, index=True),
    Column("actions", Text, nullable=False),
    Column("retired", Text),
    Column("context", Text, nullable=False),
    Column("top", Integer),
    Column("ranking", Text, nullable=False),
    Column("propensities", Text, nullable=False),
    Column("control", Boolean, nullable=False),
    Column("control_share", Double, nullable=False),
    Column("model_version", BigInteger, nullable=False),
    Column("deadline", Double, nullable=False),
    Column("has_default", Boolean, nullable=False),
    Column("rewards", Text, nullable=False),
    Column("due", Double),
    Column("learned", Text),
    Column("late", Boolean),
)
Index(
    "ix_kinlearn_decisions_due",
    decisions.c.due,
    sqlite_where=decisions.c.due.is_not(None),
    postgresql_where=decisions.c.due.is_not(None),
)

journal = Table(
    "kinlearn_journal",
    tables,
    Column("step", _RowNumber, primary_key=True, autoincrement=False),
    Column("kind", Text, nullable=False),
    Column("content", Text, nullable=False),
)

snapshots = Table(
    "kinlearn_snapshots",
    tables,
    Column("name", Text, primary_key=True),
    Column("part", Integer, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

COUNTS = ("decisions", "expired", "erased", "late", "model_count", "control_count")
SUMS = ("model_sum", "model_squares", "control_sum", "control_squares")

tallies = Table(
    "kinlearn_tallies",
    tables,
    Column("start", BigInteger, primary_key=True),
    Column("source", Text, primary_key=True),
    Column("control_share", Double, primary_key=True),
    *(Column(name, BigInteger, nullable=False) for name in COUNTS),
    *(Column(name, Double, nullable=False) for name in SUMS),
)
