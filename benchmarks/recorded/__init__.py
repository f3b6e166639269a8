"""Measures detection on recorded infections: `python -m benchmarks.recorded`.

    cases = load_cases("site")
    figures([case.outcome(case.scan()) for case in cases])

The recordings and `catalogue.toml`, which says what is true in each, are in
ODDFLOW_DATA/recordings. Much of that truth is model-labelled, and may be incomplete.
"""

from benchmarks.recorded.cases import MODES, Case, Outcome, figures
from benchmarks.recorded.loading import load_cases

__all__ = ["MODES", "Case", "Outcome", "figures", "load_cases"]
