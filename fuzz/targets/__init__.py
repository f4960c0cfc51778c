"""What `run.py` fuzzes: each parser, called as webkeep calls it, with a few samples that it accepts."""

from targets import archives, documents, exports, traffic, user_input
from targets.base import TARGETS, Target

__all__ = ["TARGETS", "Target", "archives", "documents", "exports", "traffic", "user_input"]
