"""The crawl log, and for each URL its discovery path and the rule that refused it."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.alter_column("entries", "trail", new_column_name="redirects")
    op.add_column("entries", sa.Column("hops", sa.Text))
    op.add_column("entries", sa.Column("rule", sa.Text))
    op.add_column("renders", sa.Column("hops", sa.Text))
    op.rename_table("crawl_logs", "retired_entries")
    op.create_table(
        "crawl_log",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("crawl_id", sa.Integer, sa.ForeignKey("crawls.id"), nullable=False),
        sa.Column("lines", sa.LargeBinary, nullable=False),
        sa.Index("log_by_crawl", "crawl_id", "id"),
    )
    if op.get_bind().dialect.name == "postgresql":
        op.execute("DELETE FROM notes")  # Workers now share facts in another form, and learn these again.
