"""Helpers that several test modules share."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
CACHE = Path(os.environ.get("TRAINCONF_CACHE", Path.home() / ".cache" / "trainconf"))
