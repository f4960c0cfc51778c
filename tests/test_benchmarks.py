"""The benchmarks are too slow to run here, but each must still start."""

import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent.parent / "benchmarks"
SCRIPTS = sorted(path.stem for path in FOLDER.glob("*.py") if "__main__" in path.read_text("utf-8"))


def test_each_benchmark_finds_what_it_imports():
    assert SCRIPTS
    command = [sys.executable, "-c", "\n".join(f"from {name} import main" for name in SCRIPTS)]
    done = subprocess.run(command, cwd=FOLDER, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
