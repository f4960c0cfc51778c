"""The catalog's tables, its connections and its migrations. Queries live with their subjects."""
