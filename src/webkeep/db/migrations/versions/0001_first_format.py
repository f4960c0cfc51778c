"""Captures and their files, the frontier, traps, verifications, and what a cluster's workers share."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

# Keys are compared as ranges, which the rules of a server's language would break up.
_BYTEWISE = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    row_id = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table("edition", sa.Column("token", sa.Text, primary_key=True))
    op.create_table(
        "warc_files",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("crawl", sa.Text),
        sa.Column("length", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "captures",
        sa.Column("id", row_id, primary_key=True),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("key", _BYTEWISE, nullable=False),
        sa.Column("stable_key", _BYTEWISE),
        sa.Column("method", sa.Text, nullable=False),
        sa.Column("request_digest", sa.Text),
        sa.Column("request_key", sa.Text),
        sa.Column("device", sa.Text),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("status", sa.Integer, nullable=False),
        sa.Column("media_type", sa.Text, nullable=False),
        sa.Column("title", sa.Text),
        sa.Column("location", sa.Text),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("alias", sa.Text),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("truncated", sa.Text),
        sa.Column("is_revisit", sa.Boolean, nullable=False),
        sa.Column("borrows_head", sa.Boolean, nullable=False),
        sa.Column("refers_to", sa.Text),
        sa.Column("record_id", sa.Text, nullable=False),
        sa.Column("file_id", sa.Integer, sa.ForeignKey("warc_files.id"), nullable=False),
        sa.Column("offset", sa.BigInteger, nullable=False),
        sa.Column("length", sa.BigInteger, nullable=False),
        sa.Index("captures_by_key", "key", "time"),
        _partial_index("originals_by_digest", "NOT is_revisit", "digest"),
        _partial_index("captures_by_stable_key", "stable_key IS NOT NULL", "stable_key"),
        _partial_index("captures_by_alias", "alias IS NOT NULL", "alias"),
        _partial_index("unresolved_revisits", "refers_to IS NOT NULL", "id"),
    )
    op.create_table(
        "imported_records",
        sa.Column("fingerprint", sa.LargeBinary, primary_key=True),
        sa.Column("file_id", sa.Integer, sa.ForeignKey("warc_files.id"), primary_key=True),
        sa.Index("imported_records_by_file", "file_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "crawls",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("identity", sa.Text, nullable=False),
        sa.Column("seeds", sa.JSON, nullable=False),
        sa.Column("settings", sa.JSON),
        sa.Column("started", sa.BigInteger, nullable=False),
        sa.Column("ended", sa.BigInteger),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("totals", sa.JSON),
    )
    op.create_table(
        "crawl_logs",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("crawl_id", sa.Integer, sa.ForeignKey("crawls.id"), nullable=False),
        sa.Column("lines", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "entries",
        sa.Column("id", row_id, primary_key=True),
        sa.Column("crawl_id", sa.Integer, sa.ForeignKey("crawls.id"), nullable=False),
        sa.Column("fingerprint", sa.LargeBinary, nullable=False),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("priority", sa.Integer, nullable=False),
        sa.Column("depth", sa.Integer, nullable=False),
        sa.Column("nesting", sa.Integer, nullable=False),
        sa.Column("reach", sa.Text, nullable=False),
        sa.Column("is_seed", sa.Boolean, nullable=False),
        sa.Column("via", sa.Text),
        sa.Column("trail", sa.Text),
        sa.Column("import_map", sa.Text),
        sa.Column("is_aside", sa.Boolean, nullable=False),
        sa.Column("is_lean", sa.Boolean, nullable=False),
        sa.Column("hint", sa.Text),
        sa.Column("device", sa.Text),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("status", sa.Integer),
        sa.Column("is_html", sa.Boolean),
        sa.Column("reason", sa.Text),
        sa.Column("detail", sa.Text),
        sa.Column("zone", sa.Text),
        sa.Column("change", sa.Text),
        *_for_a_cluster(),
        sa.Index("entries_by_fingerprint", "crawl_id", "fingerprint", unique=True),
    )
    op.create_table(
        "renders",
        sa.Column("id", row_id, primary_key=True),
        sa.Column("crawl_id", sa.Integer, sa.ForeignKey("crawls.id"), nullable=False),
        sa.Column("fingerprint", sa.LargeBinary, nullable=False),
        sa.Column("url", _BYTEWISE, nullable=False),
        sa.Column("depth", sa.Integer, nullable=False),
        sa.Column("zone", sa.Text, nullable=False),
        sa.Column("has_scripts", sa.Boolean, nullable=False),
        sa.Column("scripts", sa.JSON, nullable=False),
        sa.Column("frames", sa.JSON, nullable=False),
        sa.Column("device", sa.Text),
        sa.Column("is_shared", sa.Boolean, nullable=False),
        sa.Column("kind", sa.Text),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("is_audit", sa.Boolean),
        sa.Column("found_more", sa.Boolean),
        sa.Column("problem", sa.Text),
        *_for_a_cluster(),
        sa.Index("renders_by_fingerprint", "crawl_id", "fingerprint", unique=True),
        sa.Index("renders_by_state", "crawl_id", "state", "id"),
    )
    op.create_table(
        "checks",
        sa.Column("id", row_id, primary_key=True),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("is_broken", sa.Boolean, nullable=False),
        sa.Column("findings", sa.JSON, nullable=False),
        sa.Column("picture", sa.LargeBinary),
    )
    op.create_table(
        "patterns",
        sa.Column("pattern", _BYTEWISE, primary_key=True),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("cause", sa.Text),
        sa.Column("record", sa.JSON, nullable=False),
        sa.Column("examples", sa.JSON, nullable=False),
        sa.Column("crawl_id", sa.Integer, sa.ForeignKey("crawls.id")),
        sa.Column("time", sa.BigInteger, nullable=False),
    )
    if op.get_bind().dialect.name == "postgresql":
        _add_the_cluster()
    else:
        _add_index("entries", "queue", "state = 'queued'", "crawl_id", "host", "priority", "id")


def _add_the_cluster() -> None:
    _add_index("entries", "queue", "state = 'queued'", "crawl_id", "part", "priority", "id")
    _add_index("entries", "urgent", "state = 'queued' AND (priority = 0 OR is_seed)", "crawl_id", "part")
    _add_index("entries", "held_entries", "holder IS NOT NULL", "holder")
    _add_index("entries", "denied", "status IN (401, 403)", "crawl_id", "host")
    _add_index("entries", "good_pages", "status = 200 AND is_html", "crawl_id", "host")
    _add_index("renders", "renders_by_part", "part IS NOT NULL", "crawl_id", "state", "part", "id")
    _add_index("renders", "held_renders", "holder IS NOT NULL", "holder")
    _add_index("renders", "chosen", "is_audit IS NOT NULL", "crawl_id", "substr(url, 1, 300)")
    _add_index("entries", "moved_seeds", "is_seed AND trail IS NOT NULL", "crawl_id")
    _add_index("patterns", "rulings", "state IN ('allowed', 'blocked')", "time")
    op.create_index("captures_by_file", "captures", ["file_id"])
    # Each URL leaves two dead rows. By default they would be cleared only once they were a fifth of all.
    op.execute("ALTER TABLE entries SET (autovacuum_vacuum_scale_factor = 0.01)")
    op.execute("ALTER TABLE entries SET (autovacuum_analyze_scale_factor = 0.01)")
    op.create_table(
        "storage",
        sa.Column("token", sa.Text, primary_key=True),
        sa.Column("address", sa.Text, nullable=False),
        sa.Column("options", sa.JSON, nullable=False),
    )
    op.create_table(
        "orders",
        sa.Column("identity", sa.Text, primary_key=True),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("identity", sa.Text, nullable=False, unique=True),
        sa.Column("crawl_id", sa.Integer, nullable=False),
        sa.Column("divide", sa.Text, nullable=False),
        sa.Column("stage", sa.Text, nullable=False),
        sa.Column("reviews", sa.Integer, nullable=False, server_default="0"),
        sa.Column("reviewed_at", sa.BigInteger, nullable=False, server_default="-1"),
        sa.Column("began", sa.Double, nullable=False),
        sa.Column("reopens_at", sa.Double),
        sa.Column("limits", sa.JSON, nullable=False),
        sa.Column("stopped_by", sa.Text),
        sa.Column("stopped_at", sa.Double),
        sa.Column("cursors", sa.JSON, nullable=False),
        sa.Column("latest_url", sa.Text, nullable=False, server_default=""),
        *(
            sa.Column(name, sa.BigInteger, nullable=False, server_default="0")
            for name in ("pages", "urls", "rendered", "pending", "problems", "bytes_received")
        ),
    )
    op.create_table(
        "ranges",
        sa.Column("run_id", sa.Integer, primary_key=True),
        sa.Column("start", _BYTEWISE, primary_key=True),
    )
    op.create_table(
        "allowances",
        sa.Column("run_id", sa.Integer, primary_key=True),
        sa.Column("host", sa.Text, primary_key=True),
        sa.Column("drawn", sa.BigInteger, nullable=False),
        sa.Column("began", sa.Double, nullable=False),
    )
    op.create_table(
        "notes",
        sa.Column("run_id", sa.Integer, primary_key=True),
        sa.Column("topic", sa.Text, primary_key=True),
        sa.Column("name", sa.LargeBinary, primary_key=True),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
        sa.Column("time", sa.Double, nullable=False),
    )
    op.create_table(
        "robots",
        sa.Column("run_id", sa.Integer, primary_key=True),
        sa.Column("origin", sa.Text, primary_key=True),
        sa.Column("holder", sa.BigInteger),
        sa.Column("url", sa.Text),
        sa.Column("content", sa.LargeBinary),
        sa.Column("expires", sa.Double),
    )
    _add_index("robots", "held_robots", "holder IS NOT NULL", "holder")
    op.create_table(
        "paces",
        sa.Column("host", sa.Text, primary_key=True),
        sa.Column("next_start", sa.Double, nullable=False),
        sa.Column("busy", sa.ARRAY(sa.BigInteger), nullable=False),
        sa.Column("is_exclusive", sa.Boolean, nullable=False),
        sa.Column("first_in_line", sa.BigInteger),
        sa.Column("in_line_until", sa.Double),
        postgresql_with={"fillfactor": 50},
    )
    op.create_table(
        "members",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("client", sa.Text, nullable=False),
        sa.Column("has_browser", sa.Boolean, nullable=False),
        sa.Column("runs", sa.ARRAY(sa.Integer), nullable=False),
        sa.Column("seen", sa.Double, nullable=False),
        sa.Column("figures", sa.JSON, nullable=False),
    )
    op.create_table("new_bodies", sa.Column("digest", sa.Text, primary_key=True), prefixes=["UNLOGGED"])


def _for_a_cluster() -> list[sa.Column[Any]]:
    return [
        sa.Column("part", _BYTEWISE),
        sa.Column("holder", sa.BigInteger),
        sa.Column("strikes", sa.SmallInteger),
    ]


def _partial_index(name: str, condition: str, *columns: str) -> sa.Index:
    return sa.Index(name, *columns, sqlite_where=sa.text(condition), postgresql_where=sa.text(condition))


def _add_index(table: str, name: str, condition: str, *columns: str) -> None:
    op.execute(f"CREATE INDEX {name} ON {table} ({', '.join(columns)}) WHERE {condition}")
