"""bgterm beside its peers, on the same work. docs/benchmarks.md has the method and the figures."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))
