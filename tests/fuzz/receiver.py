# SPDX-License-Identifier: MIT
import runpy
from pathlib import Path

seeds = runpy.run_path(Path(__file__).with_name("flat.py"))["seeds"]
