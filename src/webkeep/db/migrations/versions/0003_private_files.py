"""Which WARC files hold what was captured while signed in, and an index of each file's captures."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("warc_files", sa.Column("is_private", sa.Boolean))
    op.execute(
        "UPDATE warc_files SET is_private = true"
        " WHERE crawl LIKE 'record-%' OR crawl IN (SELECT name FROM crawls WHERE settings IS NULL)"
    )
    if op.get_bind().dialect.name == "sqlite":
        op.create_index("captures_by_file", "captures", ["file_id"])
