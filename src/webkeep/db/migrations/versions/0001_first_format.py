"""Captures and their files, the frontier, traps and verifications."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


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
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("stable_key", sa.Text),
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
        sa.Index("entries_by_fingerprint", "crawl_id", "fingerprint", unique=True),
        _partial_index("queue", "state = 'queued'", "crawl_id", "host", "priority", "id"),
    )
    op.create_table(
        "renders",
        sa.Column("id", row_id, primary_key=True),
        sa.Column("crawl_id", sa.Integer, sa.ForeignKey("crawls.id"), nullable=False),
        sa.Column("fingerprint", sa.LargeBinary, nullable=False),
        sa.Column("url", sa.Text, nullable=False),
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
        sa.Column("pattern", sa.Text, primary_key=True),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("cause", sa.Text),
        sa.Column("record", sa.JSON, nullable=False),
        sa.Column("examples", sa.JSON, nullable=False),
        sa.Column("crawl_id", sa.Integer, sa.ForeignKey("crawls.id")),
        sa.Column("time", sa.BigInteger, nullable=False),
    )


def _partial_index(name: str, condition: str, *columns: str) -> sa.Index:
    return sa.Index(name, *columns, sqlite_where=sa.text(condition))
