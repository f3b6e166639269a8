"""Run the timings, each in a process of its own: `python -m benchmarks [PART...]`."""

import argparse
import subprocess
import sys
import time

SECTIONS = {
    "The search": ["search"],
    "The search, compiled for AVX2 only": ["search", "avx2"],
    "Radius queries, LOF and DBSCAN": ["replacing"],
    "Neighbour estimators": ["estimators"],
    "The second paper": ["metacost"],
    "Training and predicting": ["train_predict"],
    "Evaluating and saving": ["evaluation"],
    "Reading logs": ["readers"],
    "Scanning": ["scan"],
    "Scanning with names": ["scan_names"],
    "Indicators": ["indicators"],
    "Every day": ["daily"],
    "Watching: delay": ["daily_live", "delay", "--large"],
    "Watching: load": ["daily_live", "load", "--large"],
    "Loading an archive to serve": ["daily_backlog"],
    "Watching: memory": ["daily_live", "memory", "--large"],
    "The app": ["app"],
    "Starting up": ["start_up"],
}


def main() -> bool:
    """Run the parts asked for, and say whether any failed."""
    modules = list(dict.fromkeys(module for module, *_ in SECTIONS.values()))
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(modules)}")
    parts = parser.parse_args().parts or modules
    if unknown := set(parts) - set(modules):
        parser.error(f"no part is called {min(unknown)}; use {', '.join(modules)}")
    failed = False
    for title, (module, *arguments) in SECTIONS.items():
        if module in parts:
            print(f"\n## {title}", flush=True)
            start = time.perf_counter()
            code = subprocess.call([sys.executable, "-m", f"benchmarks.{module}", *arguments])
            ending = "failed after" if code else "took"
            print(f"{title} {ending} {time.perf_counter() - start:.0f} s.", file=sys.stderr)
            failed |= code != 0
    return failed


if __name__ == "__main__":
    sys.exit(main())
