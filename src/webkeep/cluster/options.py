"""How one node is to work. Everything about a crawl comes with its order."""

import os
import socket
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class WorkerOptions:
    name: str = field(default_factory=lambda: f"{socket.gethostname()}-{os.getpid()}")
    max_connections: int = 100
    has_browser: bool = True
    browser_path: Path | None = None
    lease: float = 20
    """Seconds for which another node may be silent before this one takes its work."""
