"""Compares oddflow's methods with the usual baselines on a labelled table."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from oddflow.errors import OddflowError
from oddflow.readers.text.streams import naming
from oddflow.tables.estimators.methods import METHODS, SUPERVISED_METHODS, make_detector
from oddflow.tables.evaluation.baselines import (
    SUPERVISED_BASELINES,
    installed_baselines,
    make_baseline,
)
from oddflow.tables.evaluation.dataset import Dataset, path_of
from oddflow.tables.evaluation.grading import GroundTruth
from oddflow.tables.evaluation.protocols import Protocol
from oddflow.tables.evaluation.results import Evaluation, Leaks, Result, Setup
from oddflow.tables.evaluation.splits import Split
from oddflow.tables.evaluation.trials import Trial, each_note_once, warm_up
from oddflow.tables.reading.giveaways import giveaways
from oddflow.tables.scoring.calibration import check_rate

logger = logging.getLogger("oddflow")

Progress = Callable[[str], None]


def evaluate(
    table: Any,
    *,
    test: Any = None,
    split: str | None = None,
    folds: int | None = None,
    test_share: float | None = None,
    time_column: str | None = None,
    normal_only: bool = False,
    methods: Sequence[str] | None = None,
    baselines: Sequence[str] | None = None,
    false_alarm_rate: float = 0.01,
    label: str | None = None,
    normal: str | None = None,
    keep: Sequence[str] = (),
    drop: Sequence[str] = (),
    random_state: int = 0,
    progress: Progress | None = None,
) -> Evaluation:
    """Fit each detector on the training rows of each split, and measure it on the test rows.

    Parameters
    ----------
    table, test : path, or Polars or pandas frame
        Labelled rows. With `test`, all of `table` is for training.
    split : {"folds", "time", "order", "families"}, optional
        How to divide `table` when there is no `test`: into `folds` random folds (the default), by
        testing on the `test_share` of rows that come last in time or in the table, or by leaving
        out one attack family at a time.
    folds : int, default=5
    test_share : float, default=0.3
    time_column : str, optional
        The column that orders rows in time, if it is not found by its name.
    normal_only : bool
        Train on normal rows alone. Detectors that need attacks to learn from are skipped.
    methods, baselines : sequences of str
        What to compare; by default all that is installed. Baselines are also shown at the
        false-alarm rate of the first method.
    false_alarm_rate : float
        The budget of each detector that sets its own threshold.
    label, normal, keep, drop
        The label column, its normal value, and columns to use or leave out, as in `oddflow train`.
    random_state : int
        Seeds the splits and every detector.

    Examples
    --------
    >>> import polars as pl
    >>> sizes = [*range(100, 200), *range(9000, 9020)]
    >>> table = pl.DataFrame({"bytes": sizes, "label": ["normal"] * 100 + ["upload"] * 20})
    >>> found = evaluate(table, methods=["knn"], baselines=["always-normal"], keep=["bytes"])
    >>> found["knn"].metrics["recall"].value, found["always-normal"].metrics["recall"].value
    (1.0, 0.0)
    >>> found.leaks.columns
    [Giveaway(column='bytes', balanced_accuracy=1.0)]
    """
    progress = progress or (lambda step: None)
    methods = METHODS if methods is None else methods
    baselines = installed_baselines() if baselines is None else baselines
    makers = _makers(methods, baselines, false_alarm_rate, random_state)
    protocol = Protocol.choose(
        split, test=test, folds=folds, test_share=test_share, time_column=time_column
    )
    random = np.random.default_rng(random_state)

    progress("Reading")
    keep, drop = ([names] if isinstance(names, str) else names for names in (keep, drop))
    if time_column and time_column not in keep:  # Every test row is later than training was.
        drop = [*drop, time_column]
    data = Dataset.load(table, test, label=label, normal=normal, keep=keep, drop=drop)
    splits = protocol.divide(data, random)
    if normal_only:
        splits = [each.training_on(~data.is_attack) for each in splits]

    progress("Looking for leaks")
    key = GroundTruth.of(data, splits)
    leaks = Leaks(giveaways(data.features, data.is_attack, random), int(key.rows["copied"].sum()))
    trials = _run(_able_to_learn(makers, data, splits), data, splits, progress)
    setup = Setup(
        table=path_of(table),
        test_table=path_of(test),
        split=protocol.name,
        n_splits=len(splits),
        normal_only=normal_only,
        false_alarm_rate=false_alarm_rate,
        random_state=random_state,
        label=data.label_column,
        columns=data.features.columns,
        left_out=data.left_out,
        test_rows=key.rows.height,
        test_attacks=int(key.rows["is_attack"].sum()),
    )
    return Evaluation(setup, leaks, key.attack_types(), _mark(trials, key, random_state))


def _makers(
    methods: Sequence[str], baselines: Sequence[str], false_alarm_rate: float, random_state: int
) -> dict[str, Callable[[], Any]]:
    """Give, by name, a function that makes each detector afresh."""
    check_rate(false_alarm_rate)
    makers: dict[str, Callable[[], Any]] = {}
    for make, names in ((make_detector, methods), (make_baseline, baselines)):
        for name in [names] if isinstance(names, str) else names:
            rate: Any = None if name in SUPERVISED_METHODS else false_alarm_rate
            makers[name] = partial(make, name, false_alarm_rate=rate, random_state=random_state)
            makers[name]()  # A wrong name should fail before any work is done.
    return makers


def _able_to_learn(
    makers: dict[str, Callable[[], Any]], data: Dataset, splits: list[Split]
) -> dict[str, Callable[[], Any]]:
    """Leave out the detectors that need attacks, if some split trains on none."""
    for split in splits:
        if data.is_attack[split.training].all():
            raise OddflowError(f"the split {split.name!r} has no normal rows to train on.")
    skipped = []
    if not all(data.is_attack[split.training].any() for split in splits):
        skipped = [name for name in makers if name in SUPERVISED_METHODS + SUPERVISED_BASELINES]
    if len(skipped) == len(makers):
        raise OddflowError("nothing to compare. Name a method that can learn from these rows.")
    if skipped:
        logger.info("Skipped, with no attacks to learn from: %s.", ", ".join(skipped))
    return {name: make for name, make in makers.items() if name not in skipped}


def _run(
    makers: dict[str, Callable[[], Any]], data: Dataset, splits: list[Split], progress: Progress
) -> dict[str, list[Trial]]:
    trials: dict[str, list[Trial]] = {}
    for name, make in makers.items():
        if name in METHODS:
            progress(f"Preparing {name}")
            warm_up(make(), data.features, data.labels)
        with each_note_once():
            for split in splits:
                progress(f"Testing {name} on {split.name}")
                training, test = (
                    data.features.filter(split.training),
                    data.features.filter(split.test),
                )
                with naming(f"{name}, on the split {split.name!r}"):
                    trial = Trial.run(make(), training, data.labels.filter(split.training), test)
                trials.setdefault(name, []).append(trial)
    return trials


def _mark(trials: dict[str, list[Trial]], key: GroundTruth, random_state: int) -> list[Result]:
    """Measure every detector, then each baseline again at the first method's false-alarm rate."""
    results = [
        key.mark(name, each, is_baseline=name not in METHODS) for name, each in trials.items()
    ]
    ours = results[0]
    if ours.is_baseline or ours.metrics["false_alarm_rate"] is None:
        return results
    truths = [rows["is_attack"].to_numpy() for rows in key.splits.values()]
    for name in [name for name in trials if name not in (*METHODS, "always-normal")]:
        matched = [
            trial.matched_to(other, truth, np.random.default_rng(random_state))
            for trial, other, truth in zip(trials[name], trials[ours.name], truths, strict=True)
        ]
        results.append(key.mark(name, matched, is_baseline=True, matched_to=ours.name))
    return results
