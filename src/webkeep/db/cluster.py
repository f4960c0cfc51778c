"""The tables that only a catalog in PostgreSQL has. A change here needs a migration and a new `FORMAT`."""

from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    literal_column,
)

NOW = literal_column("date_part('epoch', clock_timestamp())", Double)
"""Seconds on the server's clock, since the nodes' own may differ."""

metadata = MetaData()

# One row, which says where the WARC files are.
storage = Table(
    "storage",
    metadata,
    Column("token", Text, primary_key=True),
    Column("address", Text, nullable=False),
    Column("options", JSON, nullable=False),
)

# A crawl that the nodes are to run, now or at its next round.
orders = Table(
    "orders",
    metadata,
    Column("identity", Text, primary_key=True),
    # The seeds and settings, encrypted since they may hold a login.
    Column("sealed", LargeBinary, nullable=False),
)

# The latest run of each order.
runs = Table(
    "runs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("identity", Text, nullable=False, unique=True),
    Column("crawl_id", Integer, nullable=False),
    Column("divide", Text, nullable=False),
    Column("stage", Text, nullable=False),
    Column("reviews", Integer, nullable=False, server_default="0"),
    # How much had been done at the latest review. Another is due only after more.
    Column("reviewed_at", BigInteger, nullable=False, server_default="-1"),
    Column("began", Double, nullable=False),
    Column("reopens_at", Double),
    Column("limits", JSON, nullable=False),
    Column("stopped_by", Text),
    Column("stopped_at", Double),
    # Where the search for more jobs goes on, in each queue.
    Column("cursors", JSON, nullable=False),
    Column("latest_url", Text, nullable=False, server_default=""),
    *(
        Column(name, BigInteger, nullable=False, server_default="0")
        for name in ("pages", "urls", "rendered", "pending", "problems", "bytes_received")
    ),
)

# Each range of keys ends where the next one starts.
ranges = Table(
    "ranges",
    metadata,
    Column("run_id", Integer, primary_key=True),
    Column("start", Text, primary_key=True),
)

# The pages that a run has started on a host, or under an empty name on all of them.
allowances = Table(
    "allowances",
    metadata,
    Column("run_id", Integer, primary_key=True),
    Column("host", Text, primary_key=True),
    Column("drawn", BigInteger, nullable=False),
    Column("began", Double, nullable=False),
)

# What one node has learnt and the others need. Encrypted, since cookies are among it.
notes = Table(
    "notes",
    metadata,
    Column("run_id", Integer, primary_key=True),
    Column("topic", Text, primary_key=True),
    Column("name", LargeBinary, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
    Column("time", Double, nullable=False),
)

# `url` is null while `holder` is fetching it, and `holder` is null once its capture is stored.
robots = Table(
    "robots",
    metadata,
    Column("run_id", Integer, primary_key=True),
    Column("origin", Text, primary_key=True),
    Column("holder", BigInteger),
    Column("url", Text),
    Column("content", LargeBinary),
    Column("expires", Double),
)

# Each host's pace, across all nodes and crawls.
paces = Table(
    "paces",
    metadata,
    Column("host", Text, primary_key=True),
    Column("next_start", Double, nullable=False),
    # A member's id for each request in flight, and whether the latest allows no other beside it.
    Column("busy", ARRAY(BigInteger), nullable=False),
    Column("is_exclusive", Boolean, nullable=False),
    Column("first_in_line", BigInteger),
    Column("in_line_until", Double),
)

# A node, for as long as it keeps reporting.
members = Table(
    "members",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("name", Text, nullable=False),
    Column("client", Text, nullable=False),
    Column("has_browser", Boolean, nullable=False),
    # The runs of which it has work in hand.
    Column("runs", ARRAY(Integer), nullable=False),
    Column("seen", Double, nullable=False),
    Column("figures", JSON, nullable=False),
)

# A row lasts only for the transaction that stores its body. Whoever has the same body waits for that.
new_bodies = Table("new_bodies", metadata, Column("digest", Text, primary_key=True))
