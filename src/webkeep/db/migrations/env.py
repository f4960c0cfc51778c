"""Alembic runs this to migrate, inside the transaction that `catalog.migrate` hands it."""

from alembic import context

from webkeep.db import schema

context.configure(context.config.attributes["connection"], version_table=schema.format_version.name)
context.run_migrations()
