"""Run every timing benchmark, each in a process of its own: `python -m benchmarks`."""

import subprocess
import sys

SECTIONS = {
    "The search": ["search"],
    "The search, compiled for AVX2 only": ["search", "avx2"],
    "Neighbour estimators": ["estimators"],
    "The second paper": ["metacost"],
    "Training and predicting": ["train_predict"],
    "Evaluating and saving": ["evaluation"],
    "Reading logs": ["readers"],
    "Scanning": ["scan"],
    "Every day": ["daily"],
    "Watching: delay": ["daily_live", "delay", "--large"],
    "Watching: memory": ["daily_live", "memory", "--large"],
    "Starting up": ["start_up"],
}

if __name__ == "__main__":
    failed = False
    for title, (module, *arguments) in SECTIONS.items():
        print(f"\n## {title}", flush=True)
        failed |= subprocess.call([sys.executable, "-m", f"benchmarks.{module}", *arguments]) != 0
    sys.exit(failed)
