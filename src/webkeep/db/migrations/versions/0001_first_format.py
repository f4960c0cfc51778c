"""Captures, their files, and the frontier."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    row_id = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    original, queued = sa.text("NOT is_revisit"), sa.text("state = 'queued'")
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
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("status", sa.Integer, nullable=False),
        sa.Column("media_type", sa.Text, nullable=False),
        sa.Column("title", sa.Text),
        sa.Column("location", sa.Text),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("truncated", sa.Text),
        sa.Column("is_revisit", sa.Boolean, nullable=False),
        sa.Column("record_id", sa.Text, nullable=False),
        sa.Column("file_id", sa.Integer, sa.ForeignKey("warc_files.id"), nullable=False),
        sa.Column("offset", sa.BigInteger, nullable=False),
        sa.Column("length", sa.BigInteger, nullable=False),
        sa.Index("captures_by_key", "key", "time"),
        sa.Index("originals_by_digest", "digest", sqlite_where=original, postgresql_where=original),
    )
    op.create_table(
        "crawls",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("identity", sa.Text, nullable=False),
        sa.Column("seeds", sa.JSON, nullable=False),
        sa.Column("started", sa.BigInteger, nullable=False),
        sa.Column("ended", sa.BigInteger),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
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
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("status", sa.Integer),
        sa.Column("is_html", sa.Boolean),
        sa.Column("reason", sa.Text),
        sa.Column("detail", sa.Text),
        sa.Index("entries_by_fingerprint", "crawl_id", "fingerprint", unique=True),
        sa.Index("queue", "crawl_id", "host", "priority", "id", sqlite_where=queued, postgresql_where=queued),
    )
