"""The NNDV paper's experiments, repeated on many samples like its one of 1,000 rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.preprocessing import minmax_scale

from oddflow.kernels.arrays import Array, Floats
from oddflow.neighbors.index import NeighborIndex
from oddflow.tables.papers.tables import Figure, Outcome, Progress, Row, Table, measure
from oddflow.tables.scoring.nndv_grid import NNDVGrid
from oddflow.tables.scoring.thresholds import choose_threshold

N_NORMAL, N_ATTACKS = 957, 43
RATES = ("accuracy", "recall", "false_alarm_rate")

_FOLDS = {"2-fold": 2, "5-fold": 5, "10-fold": 10, "leave-one-out": None}
_PAPER_SWEEP = dict(
    zip(
        range(5, 16),
        (0.95, 0.96, 0.97, 0.98, 0.96, 0.98, 0.99, 0.98, 0.97, 0.98, 0.98),
        strict=True,
    )
)
_PAPER_VALIDATION = {
    "min-max": dict(zip(_FOLDS, (0.91, 0.82, 0.93, 0.97), strict=True)),
    "none": dict(zip(_FOLDS, (0.78, 0.81, 0.88, 0.90), strict=True)),
}
_PAPER_METHODS = {"NNDV": 0.99, "k-NN": 0.96}


@dataclass(frozen=True)
class Sample:
    """Rows with the paper's mix of classes, and their 90/10 split."""

    seed: int
    raw: Floats
    scaled: Floats
    is_attack: Array
    training: Array
    test: Array


def draw_samples(matrix: Floats, is_attack: Array, n_samples: int) -> list[Sample]:
    """Draw samples with seeds from 0 up."""
    normal, attacks = np.flatnonzero(~is_attack), np.flatnonzero(is_attack)
    samples = []
    for seed in range(n_samples):
        choose = np.random.default_rng(seed).choice
        rows = np.append(choose(normal, N_NORMAL, False), choose(attacks, N_ATTACKS, False))
        raw, labels = matrix[rows], is_attack[rows]
        split = train_test_split(
            np.arange(len(rows)), test_size=0.1, stratify=labels, random_state=seed
        )
        samples.append(Sample(seed, raw, minmax_scale(raw), labels, *split))
    return samples


def sweep_table(samples: Sequence[Sample]) -> Table:
    """Try every p at k = 17."""
    trials = [
        (s.is_attack[s.test], flag_held_out(s.scaled, s.is_attack, s.training, s.test, 17))
        for s in samples
    ]
    rows = [
        {"p": rank, **_at_rank(trials, rank), "paper_accuracy": _PAPER_SWEEP.get(rank)}
        for rank in range(1, 18)
    ]
    note = (
        f"Mean and standard deviation over {len(samples)} seeded samples of {N_NORMAL} normal rows "
        f"and {N_ATTACKS} attacks, each min-max scaled and split 90/10. The paper has one sample."
    )
    figure = Figure("Figure 3: accuracy by p", "lines", "p")
    return Table("figure_3", "Figure 3: the sweep of p, at k = 17", note, rows, 3, (figure,))


def validation_tables(samples: Sequence[Sample], progress: Progress) -> list[Table]:
    """Cross-validate every p at k = 11, with and without scaling."""
    trials: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
    for sample in samples:
        progress(f"Cross-validating sample {sample.seed + 1} of {len(samples)}")
        for scaling, matrix in (("min-max", sample.scaled), ("none", sample.raw)):
            for name, n_folds in _FOLDS.items():
                flagged = _cross_validate(matrix, sample.is_attack, n_folds, sample.seed)
                trials[scaling, name].append((sample.is_attack, flagged))
    by_rank = [
        {"validation": name, "p": rank, **_at_rank(trials["min-max", name], rank)}
        for name in _FOLDS
        for rank in range(1, 12)
    ]
    by_scaling = [
        {"validation": name, "scaling": scaling, **_at_rank(outcomes, 11)}
        | {"paper_accuracy": _PAPER_VALIDATION[scaling][name]}
        for (scaling, name), outcomes in trials.items()
    ]
    return [
        Table(
            "figure_4",
            "Figure 4: cross-validation by p, at k = 11",
            "Min-max scaled. Leave-one-out scores each row without it, against the whole sample's "
            "threshold. The paper's figures for p = 11 are in Table 1.",
            by_rank,
            3,
            (Figure("Figure 4: accuracy by p and validation", "lines", "p", by="validation"),),
        ),
        Table(
            "table_1",
            "Table 1: scaled and unscaled, at k = p = 11",
            "The same samples and folds.",
            by_scaling,
            3,
            (Figure("Figure 5: scaled and unscaled", "lines", "validation", by="scaling"),),
        ),
    ]


def comparison_table(
    samples: Sequence[Sample], methods: dict[str, Any], progress: Progress
) -> Table:
    """Compare classifiers on the 90/10 splits."""
    rows = []
    for name, method in methods.items():
        progress(f"Comparing {name}")
        outcomes = []
        for sample in samples:
            model = clone(method).fit(
                sample.scaled[sample.training], sample.is_attack[sample.training]
            )
            outcomes.append(
                (sample.is_attack[sample.test], model.predict(sample.scaled[sample.test]))
            )
        paper = _PAPER_METHODS.get(name)
        errors = sum(int(np.sum(truth != verdicts)) for truth, verdicts in outcomes)
        measured = measure(outcomes, *RATES)
        rows.append({"method": name, **measured, "paper_accuracy": paper, "errors": errors})
    note = (
        "The splits of Figure 3, with k = 17 and p = 11 unless chosen by auto. Errors are among "
        f"{sum(len(sample.test) for sample in samples):,} test rows."
    )
    figure = Figure("Figure 6: NNDV against k-NN", "bars", "method")
    return Table("table_2", "Table 2: NNDV against k-NN", note, rows, 3, (figure,))


def flag_held_out(matrix: Floats, is_attack: Array, training: Array, test: Array, k: int) -> Array:
    """Give the verdicts of `NNDVClassifier` on the test rows, with a column for each p up to k."""
    grid, thresholds = _fit(matrix[training], is_attack[training], k)
    return grid.score(matrix[test])[:, 0] > thresholds


def _fit(matrix: Floats, is_attack: Array, k: int) -> tuple[NNDVGrid, Floats]:
    index = NeighborIndex(matrix[~is_attack], duplicates="collapse", n_jobs=1)
    grid = NNDVGrid(index, [k], range(1, k + 1))
    by_rank = zip(
        grid.training_scores()[:, 0].T, grid.score(matrix[is_attack])[:, 0].T, strict=True
    )
    return grid, np.array([choose_threshold("all_rows", *scores) for scores in by_rank])


def _cross_validate(matrix: Floats, is_attack: Array, n_folds: int | None, seed: int) -> Array:
    flagged = np.empty((len(matrix), 11), bool)
    if n_folds:
        folds = StratifiedKFold(n_folds, shuffle=True, random_state=seed)
        for training, test in folds.split(matrix, is_attack):
            flagged[test] = flag_held_out(matrix, is_attack, training, test, 11)
    else:
        grid, thresholds = _fit(matrix, is_attack, 11)
        flagged[~is_attack] = grid.leave_one_out()[:, 0] > thresholds
        flagged[is_attack] = grid.score(matrix[is_attack])[:, 0] > thresholds
    return flagged


def _at_rank(trials: Sequence[Outcome], rank: int) -> Row:
    row = measure(((truth, flagged[:, rank - 1]) for truth, flagged in trials), *RATES)
    return row | {"always_normal": 1 - float(np.mean([truth for truth, _ in trials]))}
