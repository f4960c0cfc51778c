"""The catalog's tables. A change here needs a migration and a new `FORMAT`.

The indexes are SQLite's. PostgreSQL's, and its order of text, are in the migrations alone.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    text,
)

FORMAT = "0003"
"""The revision of the newest migration."""

# SQLite numbers rows by itself only in a column of the exact type INTEGER.
RowId = BigInteger().with_variant(Integer, "sqlite")

# Spelled out, because a partial index serves only queries that repeat its condition as a constant.
IS_ORIGINAL = text("NOT is_revisit")
IS_UNRESOLVED = text("refers_to IS NOT NULL")
HAS_ALIAS = text("alias IS NOT NULL")
HAS_STABLE_KEY = text("stable_key IS NOT NULL")
IS_QUEUED = text("state = 'queued'")

metadata = MetaData()


def _for_a_cluster() -> list[Column[Any]]:
    """The row's partition key (null if no job may take it), its worker, and how many died holding it."""
    return [Column("part", Text), Column("holder", BigInteger), Column("strikes", SmallInteger)]


format_version = Table("format_version", metadata, Column("version_num", Text, primary_key=True))

# Changes whenever captures are removed or renumbered, which tells the views to start again.
edition = Table("edition", metadata, Column("token", Text, primary_key=True))

warc_files = Table(
    "warc_files",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("crawl", Text),
    # The bytes that the catalog accounts for. What lies past them was written but never committed.
    Column("length", BigInteger, nullable=False),
    # Whether it holds a recording, or what was captured with credentials.
    Column("is_private", Boolean),
)

captures = Table(
    "captures",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("url", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("stable_key", Text),
    Column("method", Text, nullable=False),
    Column("request_digest", Text),
    Column("request_key", Text),
    Column("device", Text),
    Column("time", BigInteger, nullable=False),
    Column("status", Integer, nullable=False),
    Column("media_type", Text, nullable=False),
    Column("title", Text),
    Column("location", Text),
    Column("digest", Text, nullable=False),
    # The payload's digest as another tool declared it, by which that tool's revisit records refer to it.
    Column("alias", Text),
    Column("size", BigInteger, nullable=False),
    Column("truncated", Text),
    Column("is_revisit", Boolean, nullable=False),
    # A revisit record that holds a 304, or no headers at all.
    Column("borrows_head", Boolean, nullable=False),
    # "DATE URL", for as long as a revisit record's original has not been found.
    Column("refers_to", Text),
    Column("record_id", Text, nullable=False),
    Column("file_id", ForeignKey("warc_files.id"), nullable=False),
    Column("offset", BigInteger, nullable=False),
    Column("length", BigInteger, nullable=False),
    # The request's headers, as `policy.variants` has them. Null if they are not known.
    Column("variant", Text),
    Index("captures_by_key", "key", "time"),
    Index("captures_by_file", "file_id"),
    Index("originals_by_digest", "digest", sqlite_where=IS_ORIGINAL),
    Index("captures_by_stable_key", "stable_key", sqlite_where=HAS_STABLE_KEY),
    Index("captures_by_alias", "alias", sqlite_where=HAS_ALIAS),
    Index("unresolved_revisits", "id", sqlite_where=IS_UNRESOLVED),
)

imported_records = Table(
    "imported_records",
    metadata,
    Column("fingerprint", LargeBinary, primary_key=True),
    Column("file_id", ForeignKey("warc_files.id"), primary_key=True),
    Index("imported_records_by_file", "file_id"),
    sqlite_with_rowid=False,
)

crawls = Table(
    "crawls",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    # A digest of the seeds and the scope: what makes two commands the same crawl.
    Column("identity", Text, nullable=False),
    Column("seeds", JSON, nullable=False),
    # Those of its latest run. Null if they held a secret, which is never stored.
    Column("settings", JSON(none_as_null=True)),
    Column("started", BigInteger, nullable=False),
    Column("ended", BigInteger),
    Column("state", Text, nullable=False),
    Column("reason", Text),
    Column("totals", JSON(none_as_null=True)),
)

# What a retired crawl skipped, missed or found changed, as compressed JSON.
retired_entries = Table(
    "retired_entries",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("crawl_id", ForeignKey("crawls.id"), nullable=False),
    Column("lines", LargeBinary, nullable=False),
)

# A row holds the lines of one commit, as compressed JSON.
crawl_log = Table(
    "crawl_log",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("crawl_id", ForeignKey("crawls.id"), nullable=False),
    Column("lines", LargeBinary, nullable=False),
    Index("log_by_crawl", "crawl_id", "id"),
)

entries = Table(
    "entries",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("crawl_id", ForeignKey("crawls.id"), nullable=False),
    Column("fingerprint", LargeBinary, nullable=False),
    Column("url", Text, nullable=False),
    Column("host", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("priority", Integer, nullable=False),
    Column("depth", Integer, nullable=False),
    Column("nesting", Integer, nullable=False),
    Column("reach", Text, nullable=False),
    Column("is_seed", Boolean, nullable=False),
    Column("via", Text),
    Column("redirects", Text),
    Column("import_map", Text),
    Column("is_aside", Boolean, nullable=False),
    Column("is_lean", Boolean, nullable=False),
    Column("hint", Text),
    Column("device", Text),
    Column("state", Text, nullable=False),
    Column("status", Integer),
    Column("is_html", Boolean),
    Column("reason", Text),
    Column("detail", Text),
    Column("zone", Text),
    Column("change", Text),
    *_for_a_cluster(),
    Column("hops", Text),
    Column("rule", Text),
    Column("options", Text),
    Column("variant", Text),
    Index("entries_by_fingerprint", "crawl_id", "fingerprint", unique=True),
    Index("queue", "crawl_id", "host", "priority", "id", sqlite_where=IS_QUEUED),
)

renders = Table(
    "renders",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("crawl_id", ForeignKey("crawls.id"), nullable=False),
    Column("fingerprint", LargeBinary, nullable=False),
    Column("url", Text, nullable=False),
    Column("depth", Integer, nullable=False),
    Column("zone", Text, nullable=False),
    Column("has_scripts", Boolean, nullable=False),
    Column("scripts", JSON, nullable=False),
    Column("frames", JSON, nullable=False),
    # The user agent of a phone, and whether only the browser poses as it, not the fetcher.
    Column("device", Text),
    Column("is_shared", Boolean, nullable=False),
    Column("kind", Text),
    Column("state", Text, nullable=False),
    Column("is_audit", Boolean),
    # Whether the browser found a URL that the parser had not.
    Column("found_more", Boolean),
    Column("problem", Text),
    *_for_a_cluster(),
    Column("hops", Text),
    Index("renders_by_fingerprint", "crawl_id", "fingerprint", unique=True),
    Index("renders_by_state", "crawl_id", "state", "id"),
)

# What checks have found, for each page, screen and snapshot. The row without a URL is about the whole.
checks = Table(
    "checks",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("url", Text, nullable=False),
    Column("view", Text, nullable=False),
    Column("captured", BigInteger, nullable=False),
    Column("time", BigInteger, nullable=False),
    # How the archive stood when this was last known to hold.
    Column("as_of", Text, nullable=False),
    Column("findings", JSON, nullable=False),
    Column("picture", LargeBinary),
    Index("checks_by_url", "url"),
)

patterns = Table(
    "patterns",
    metadata,
    Column("pattern", Text, primary_key=True),
    Column("state", Text, nullable=False),
    Column("cause", Text),
    Column("record", JSON, nullable=False),
    Column("examples", JSON, nullable=False),
    Column("crawl_id", ForeignKey("crawls.id")),
    Column("time", BigInteger, nullable=False),
)
