"""A worker's log, as lines of JSON or of plain text."""

import json
import logging
import sys
import traceback

from webkeep.model import clock
from webkeep.model.harmless import harmless

_DETAILS = ("run", "records", "member")


class _Formatter(logging.Formatter):
    def __init__(self, worker: str, as_json: bool) -> None:
        super().__init__()
        self._worker = worker
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time, message = clock.iso(round(record.created * clock.SECOND)), record.getMessage()
        trace = (
            "".join(traceback.format_exception(record.exc_info[1]))
            if record.exc_info and record.exc_info[1]
            else ""
        )
        if not self._as_json:
            return harmless(f"{time[:19]} {message}\n{trace}".rstrip())
        line = {"time": time, "level": record.levelname.lower(), "worker": self._worker, "message": message}
        details = {name: getattr(record, name) for name in _DETAILS if hasattr(record, name)}
        return json.dumps(line | details | ({"traceback": trace} if trace else {}))


def log_to_standard_error(worker: str, as_json: bool) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(worker, as_json))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    logging.getLogger("webkeep").setLevel(logging.INFO)
    # An outage would fill the log with their tracebacks. The worker says the same in a line.
    for library in ("procrastinate", "psycopg", "sqlalchemy", "asyncio"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
