"""The comparison behind `IntrusionDetector.adapt`. It reads training parts only.

Each of KDD's four families, or each quarter of another table's attack types, is left out of
training in turn. For a changed network, so is a tenth of the normal rows: those nearest to one of
them. Recall is the mean over the attack types left out, when 3% of normal rows are flagged. False
alarms are at the detector's own threshold, for a rate of 1%.
"""

from collections import defaultdict
from copy import copy

import numpy as np
import polars as pl
from sklearn.ensemble import RandomForestClassifier

from benchmarks.tables.accuracy import N_LOCAL, attack_chances
from benchmarks.tables.choices import family_folds, recalls
from benchmarks.tables.data import NAMES, Part, print_table, training_part
from oddflow import IntrusionDetector
from oddflow.tables.encoding.encoder import Encoder

TRAINING_ROWS, TESTED_ROWS, ROWS_A_TYPE = 20_000, 8_000, 200


def main() -> None:
    for title, changed in ("The same network", False), ("A changed network", True):
        table = defaultdict(dict)
        for name in NAMES:
            for idea, cell in compare(training_part(name), changed).items():
                table[idea][name] = cell
        rows = [{"Detector": idea, **row} for idea, row in table.items()]
        print_table(f"{title}: recall on types left out / false alarms", rows)


def compare(whole: Part, changed: bool) -> dict[str, str]:
    encoded = Encoder.fit(whole.features).transform(whole.features)
    normal, random = np.flatnonzero(~whole.is_attack), np.random.default_rng(0)
    found, alarms = defaultdict(list), defaultdict(list)
    for hidden in family_folds(whole):
        is_hidden = whole.labels.is_in(hidden).to_numpy()
        gaps = ((encoded - encoded[random.choice(normal)]) ** 2).sum(axis=1)
        is_new = changed & ~whole.is_attack & (gaps <= np.quantile(gaps[normal], 0.1))
        order = random.permutation(np.flatnonzero(~is_hidden))
        aside, rest = np.split(order, [len(order) // 3])
        train = rows_of(whole, rest[~is_new[rest]][:TRAINING_ROWS])
        local = aside[~whole.is_attack[aside]][:N_LOCAL]
        attacks = [np.flatnonzero(whole.labels == name)[:ROWS_A_TYPE] for name in hidden]
        tested = np.concatenate([aside[~np.isin(aside, local)][:TESTED_ROWS], *attacks])
        test, counted = rows_of(whole, tested), (is_hidden | ~whole.is_attack)[tested]
        for idea, scores, threshold in detectors(train, whole.features[local], test):
            found[idea] += recalls(scores[counted], test.where(counted))
            alarms[idea].append(np.mean(scores[~test.is_attack] > threshold))
    return {idea: f"{np.mean(found[idea]):.0%} / {np.mean(alarms[idea]):.1%}" for idea in found}


def detectors(train: Part, local: pl.DataFrame, test: Part):
    yield "random forest", attack_chances(RandomForestClassifier(random_state=0), train, test), 0.5
    fitted = IntrusionDetector().fit(train.features, train.labels)
    for idea, detector in {
        "default": fitted,
        "`adapt(normal)`": copy(fitted).adapt(local),
        "`adapt(traffic=...)`": copy(fitted).adapt(traffic=test.features),
        "both": copy(fitted).adapt(local, traffic=test.features),
    }.items():
        yield idea, detector.anomaly_score(test.features), detector.threshold_


def rows_of(part: Part, rows) -> Part:
    return Part(part.features[rows], part.labels.gather(rows))


if __name__ == "__main__":
    main()
