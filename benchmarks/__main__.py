"""Run the timings, each in a process of its own: `python -m benchmarks [PART...]`."""

import argparse
import subprocess
import sys
import time

SECTIONS = {
    "The search": ["search.nearest"],
    "The search, compiled for AVX2 only": ["search.nearest", "avx2"],
    "Radius queries, LOF and DBSCAN": ["search.replacing"],
    "Neighbour estimators": ["tables.estimators"],
    "The second paper": ["tables.metacost"],
    "Training and predicting": ["tables.train_predict"],
    "Evaluating and saving": ["tables.evaluation"],
    "Reading logs": ["readers.formats"],
    "Scanning": ["scan.flows"],
    "Scanning with names": ["scan.names"],
    "Indicators": ["scan.indicators"],
    "Every day": ["daily.commands"],
    "Watching: delay": ["daily.live", "delay", "--large"],
    "Watching: load": ["daily.live", "load", "--large"],
    "Loading an archive to serve": ["daily.backlog"],
    "Watching: memory": ["daily.live", "memory", "--large"],
    "The app": ["daily.app"],
    "Starting up": ["start_up"],
}


def main() -> bool:
    """Run the parts asked for, and say whether any failed."""
    modules = list(dict.fromkeys(module.partition(".")[0] for module, *_ in SECTIONS.values()))
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(modules)}")
    parts = parser.parse_args().parts or modules
    if unknown := set(parts) - set(modules):
        parser.error(f"no part is called {min(unknown)}; use {', '.join(modules)}")
    failed = False
    for title, (module, *arguments) in SECTIONS.items():
        if module.partition(".")[0] in parts:
            print(f"\n## {title}", flush=True)
            start = time.perf_counter()
            code = subprocess.call([sys.executable, "-m", f"benchmarks.{module}", *arguments])
            ending = "failed after" if code else "took"
            print(f"{title} {ending} {time.perf_counter() - start:.0f} s.", file=sys.stderr)
            failed |= code != 0
    return failed


if __name__ == "__main__":
    sys.exit(main())
