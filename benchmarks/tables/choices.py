"""The comparison behind IntrusionDetector's defaults. It reads training parts only.

A fifth of each training part is set aside. Recall is averaged over attack types, so that a flood
counts no more than a rare break-in, at the threshold that flags 3% of the normal rows set aside.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from benchmarks.tables.data import NAMES, Part, print_table, training_part
from oddflow import NNDV, IntrusionDetector
from oddflow.neighbors.index import NeighborIndex
from oddflow.tables.encoding.encoder import Encoder
from oddflow.tables.reading.label_columns import attack_family
from oddflow.tables.scoring.relevance import feature_weights, rescale
from oddflow.tables.scoring.tail_score import TailScore

MOST_ROWS = 60_000


def main() -> None:
    distances, votes = defaultdict(dict), defaultdict(dict)
    for name in NAMES:
        whole = training_part(name)
        train, aside = whole.split(0.2, seed=1)
        train = train.split(MOST_ROWS / len(train.labels), seed=2)[1]
        for idea, scores in distance_ideas(train.where(~train.is_attack), aside):
            area, recall = roc_auc_score(aside.is_attack, scores), np.mean(recalls(scores, aside))
            distances[idea][name] = f"{area:.4f} / {recall:.0%}"
        for idea, recall in unseen_recalls(train, aside, whole).items():
            votes[idea][name] = f"{recall:.0%}"
        for idea, scores in vote_ideas(train, aside):
            votes[idea][name] += f" / {np.mean(flags(scores, aside, 0.01) == aside.is_attack):.1%}"
    for title, table in (
        ("Normal rows only: ROC area / recall", distances),
        ("With labels: recall on types left out / accuracy at 1%, with none left out", votes),
    ):
        print_table(title, [{"Idea": idea, **row} for idea, row in table.items()])


def distance_ideas(normal: Part, aside: Part):
    def encoded(scaling):
        encoder = Encoder.fit(normal.features, scaling=scaling)
        return encoder.transform(normal.features), encoder.transform(aside.features)

    for scaling in ("minmax", "standard", "log", "squashed"):
        yield f"mean distance to 5, {scaling} scaling", mean_distance(*encoded(scaling))
    rows, queries = encoded("log")
    for k in (1, 20):
        yield f"log scaling, k = {k}", mean_distance(rows, queries, k)
    yield "log scaling, Manhattan", mean_distance(rows, queries, metric="manhattan")
    variances, axes = np.linalg.eigh(np.cov(rows.T))
    whiten = axes / np.sqrt(variances + 0.05)
    yield "log scaling, whitened", mean_distance(rows @ whiten, queries @ whiten)
    yield "log scaling, NNDV", NNDV().fit(rows).anomaly_score(queries)
    index = NeighborIndex(rows)
    own = index.search_self(5).nearest_rows()[0].mean(axis=1)
    gaps, nearest = index.search(queries, 5).nearest_rows()
    relative = gaps.mean(axis=1) / (own[nearest].mean(axis=1) + own.mean())
    yield "log scaling, relative to the neighbours' own", relative
    yield "**default**", IntrusionDetector().fit(normal.features).anomaly_score(aside.features)


def mean_distance(rows, queries, k=5, metric="euclidean"):
    return NeighborIndex(rows, metric=metric).search(queries, k).nearest_rows()[0].mean(axis=1)


def vote_ideas(train: Part, aside: Part):
    detector = IntrusionDetector().fit(train.features, train.labels)
    vote, space = detector.scorer_.vote, detector.scorer_.vote.normal.space
    columns = list(space.encoder.transform(train.features).T)
    weights = feature_weights(columns, train.is_attack.astype(int), nominal=[False] * len(columns))
    for idea, weighting in (
        ("no weights", np.ones(len(columns))),
        ("SDMR's filter weights", np.mean([rescale(each) for each in weights.values()], axis=0)),
    ):
        sides = {
            side: replace(getattr(vote, side), space=replace(space, weights=weighting))
            for side in ("normal", "attacks")
        }
        yield f"vote alone, {idea}", replace(vote, **sides).measure(aside.features).odds
    odds = vote.measure(aside.features).odds
    squares = detector.scorer_.distance.measure(aside.features).squares
    voted, far = (TailScore.fit(each[~aside.is_attack])(each) for each in (odds, squares))
    yield "vote alone, learned weights", odds
    yield "distance alone", squares
    yield "half the budget each", np.maximum(voted, far)
    yield "a majority first, then distance", np.where(odds > 1, 1000 + voted, far)
    yield "**default**", detector.anomaly_score(aside.features)


def family_folds(whole: Part) -> list[list[str]]:
    """List the types in each of KDD's four families, or each quarter of another table's types."""
    types = whole.labels.filter(whole.is_attack).value_counts().sort("count", "label")["label"]
    families = list(dict.fromkeys(map(attack_family, types)))
    return [[name for name in types if attack_family(name) in families[n::4]] for n in range(4)]


def unseen_recalls(train: Part, aside: Part, whole: Part) -> dict[str, float]:
    found = defaultdict(list)
    for hidden in family_folds(whole):
        normal, attacks = aside.where(~aside.is_attack), whole.where(whole.labels.is_in(hidden))
        tried = Part(
            normal.features.vstack(attacks.features), pl.concat([normal.labels, attacks.labels])
        )
        for idea, scores in vote_ideas(train.where(~train.labels.is_in(hidden)), tried):
            found[idea] += recalls(scores, tried)
    return {idea: np.mean(values) for idea, values in found.items()}


def flags(scores, part: Part, rate: float):
    return scores > np.quantile(scores[~part.is_attack], 1 - rate)


def recalls(scores, part: Part) -> list[float]:
    """Give the recall on each attack type that has at least four rows."""
    flagged, counts = flags(scores, part, 0.03), part.labels.filter(part.is_attack).value_counts()
    return [flagged[(part.labels == name).to_numpy()].mean() for name, n in counts.rows() if n >= 4]


if __name__ == "__main__":
    main()
