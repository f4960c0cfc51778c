"""Reads responses and packs their records, in processes of their own."""
