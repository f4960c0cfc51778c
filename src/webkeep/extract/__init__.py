"""Reads responses: their content codings, their types, their titles and what they refer to.

Extractors are pure functions from bytes to findings. None of them fetches or stores anything.
"""
