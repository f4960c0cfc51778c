"""The crawl log, each URL's discovery path and the rule that refused it, checks by page, and variants."""

import hashlib
import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.alter_column("entries", "trail", new_column_name="redirects")
    op.add_column("entries", sa.Column("hops", sa.Text))
    op.add_column("entries", sa.Column("rule", sa.Text))
    op.add_column("entries", sa.Column("options", sa.Text))
    op.add_column("entries", sa.Column("variant", sa.Text))
    op.add_column("captures", sa.Column("variant", sa.Text))
    _rename_crawls_of_pages_mode()
    op.add_column("renders", sa.Column("hops", sa.Text))
    op.rename_table("crawl_logs", "retired_entries")
    op.create_table(
        "crawl_log",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("crawl_id", sa.Integer, sa.ForeignKey("crawls.id"), nullable=False),
        sa.Column("lines", sa.LargeBinary, nullable=False),
        sa.Index("log_by_crawl", "crawl_id", "id"),
    )
    op.drop_table("checks")  # They were not made through replay, and called broken copies sound.
    op.create_table(
        "checks",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("view", sa.Text, nullable=False),
        sa.Column("captured", sa.BigInteger, nullable=False),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("as_of", sa.Text, nullable=False),
        sa.Column("findings", sa.JSON, nullable=False),
        sa.Column("picture", sa.LargeBinary),
        sa.Index("checks_by_url", "url", postgresql_using="hash"),  # A B-tree would refuse a long URL.
    )
    if op.get_bind().dialect.name == "postgresql":
        op.execute("DELETE FROM notes")  # Workers now share facts in another form, and learn these again.


def _rename_crawls_of_pages_mode() -> None:
    """`--robots pages` now shares its identity with `obey`, and its crawls must still resume."""
    as_json = [sa.Column("seeds", sa.JSON), sa.Column("settings", sa.JSON)]
    crawls = sa.table("crawls", sa.column("id"), sa.column("identity"), *as_json)
    connection = op.get_bind()
    for crawl in connection.execute(sa.select(crawls)).all():
        if (s := crawl.settings) and s["robots"] == "pages":
            filters = [sorted(s["include"]), sorted(s["exclude"]), s["filters"]]
            coverage = [
                s["scope"],
                s["depth"],
                *filters,
                s["check_links"],
                s["exclude_related"],
                s["sitemaps"],
            ]
            described = [sorted(crawl.seeds), coverage, "obey", s["allow_private"], s["mobile"] == "only"]
            identity = hashlib.sha256(json.dumps(described).encode()).hexdigest()[:24]
            connection.execute(sa.update(crawls).where(crawls.c.id == crawl.id).values(identity=identity))
