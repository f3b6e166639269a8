"""Times train and then predict, as whole commands, beside a pandas and scikit-learn script."""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import ODDFLOW, Result, Timing, main, time_command
from benchmarks.tables.data import KDD_TEST, KDD_TRAIN, path_of

SCRIPT = sys.executable, Path(__file__).with_name("knn_script.py")
INPUTS = {
    "a fifth of KDDTrain+, KDDTest-21": (
        "nsl-kdd/KDDTrain+_20Percent.txt.gz",
        "nsl-kdd/KDDTest-21.txt.gz",
    ),
    "KDDTrain+, KDDTest+": (KDD_TRAIN, KDD_TEST),
}


def results() -> Iterator[Result]:
    for title, files in INPUTS.items():
        train, test = map(path_of, files)
        with TemporaryDirectory() as folder:
            model = Path(folder, "kdd.model")
            ours = in_turn(
                [ODDFLOW, "train", train, "--output", model, "--false-alarm-rate", 0.03],
                [ODDFLOW, "predict", test, "--model", model, "--format", "csv"],
            )
            same, vote_only = (
                in_turn(
                    [*SCRIPT, "train", train, model, *options],
                    [*SCRIPT, "predict", test, model, *options],
                )
                for options in ([], ["--vote-only"])
            )
        peers, beside = {"pandas and scikit-learn": same}, {"its vote alone": vote_only}
        yield Result("`train`, then `predict`", title, ours, peers, beside)


def in_turn(*commands: list[object]) -> Timing:
    timings = [time_command(command) for command in commands]
    return Timing(sum(one.seconds for one in timings), max(one.megabytes for one in timings))


if __name__ == "__main__":
    main(results)
