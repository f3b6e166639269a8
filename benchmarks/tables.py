"""IntrusionDetector's accuracy on test parts, beside LightGBM, a random forest and PyOD.

`python -m benchmarks.table_choices` is the comparison that chose its defaults.
"""

import numpy as np
from lightgbm import LGBMClassifier
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from pyod.models.lof import LOF
from scipy.stats import gmean
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from benchmarks.table_data import SPLIT_AT_RANDOM, Part, print_table, testing_part, training_part
from oddflow import IntrusionDetector
from oddflow.tables.encoding.encoder import Encoder

SEEDS = range(5)


def main() -> None:
    print_table("KDDTrain+ to KDDTest+, budget 3%", unseen_attacks())
    parts = {name: (training_part(name), testing_part(name)) for name in SPLIT_AT_RANDOM}
    print_table("Normal rows only: ROC area; budget 1%", normal_only(parts))
    print_table("Random split: accuracy (false alarms); budget 1%", random_split(parts))


def unseen_attacks() -> list[dict[str, str]]:
    train, test = training_part("NSL-KDD"), testing_part("NSL-KDD")
    unseen = ~test.labels.is_in(train.labels.unique().to_list()).to_numpy()

    def row(name, flagged):
        return {
            "Detector": name,
            "Accuracy": f"{np.mean(flagged == test.is_attack):.1%}",
            "False alarms": f"{flagged[~test.is_attack].mean():.1%}",
            "Recall, seen types": f"{flagged[test.is_attack & ~unseen].mean():.1%}",
            "Recall, unseen types": f"{flagged[unseen].mean():.1%}",
        }

    ours = [
        IntrusionDetector(false_alarm_rate=0.03, random_state=seed)
        .fit(train.features, train.labels)
        .is_attack(test.features)
        for seed in SEEDS
    ]
    rows = [
        row(f"oddflow, seed {seed}", flagged) for seed, flagged in zip(SEEDS, ours, strict=True)
    ]
    default = IntrusionDetector().fit(train.features, train.labels)
    rows.append(row("oddflow, default budget of 1%", default.is_attack(test.features)))
    for name, peer in (
        ("LightGBM", LGBMClassifier(verbose=-1, random_state=0)),
        ("random forest", RandomForestClassifier(n_jobs=-1, random_state=0)),
    ):
        chances = attack_chances(peer, train, test)
        # This threshold is read from the test labels, which favours the peer.
        matched = np.quantile(chances[~test.is_attack], 1 - ours[0][~test.is_attack].mean())
        rows += [row(name, chances > 0.5), row(f"{name}, at our false alarms", chances > matched)]
    return rows


def normal_only(parts: dict[str, tuple[Part, Part]]) -> list[dict[str, str]]:
    rows, ratios = [], []
    for name, (train, test) in parts.items():
        normal = train.where(~train.is_attack)
        known, new = min_max(normal, test)
        areas = {
            title: roc_auc_score(test.is_attack, peer.fit(known).decision_function(new))
            for title, peer in (
                ("PyOD KNN", KNN()),
                ("LOF", LOF()),
                ("Isolation Forest", IForest(random_state=0)),
            )
        }
        detector = IntrusionDetector().fit(normal.features)
        ours = roc_auc_score(test.is_attack, detector.anomaly_score(test.features))
        ratios.append((1 - ours) / (1 - max(areas.values())))
        rows.append(
            {
                "Table": name,
                **{title: f"{area:.4f}" for title, area in (areas | {"oddflow": ours}).items()},
                "1 - area, over the best peer's": f"{ratios[-1]:.3f}",
                "False alarms": f"{detector.is_attack(test.features)[~test.is_attack].mean():.2%}",
            }
        )
    mean = {"Table": "geometric mean", "1 - area, over the best peer's": f"{gmean(ratios):.3f}"}
    return [*rows, dict.fromkeys(rows[0], "") | mean]


def random_split(parts: dict[str, tuple[Part, Part]]) -> list[dict[str, str]]:
    def cell(flagged, test):
        return f"{np.mean(flagged == test.is_attack):.2%} ({flagged[~test.is_attack].mean():.2%})"

    rows = []
    for name, (train, test) in parts.items():
        ours = IntrusionDetector().fit(train.features, train.labels).is_attack(test.features)
        peer = attack_chances(LGBMClassifier(verbose=-1, random_state=0), train, test) > 0.5
        rows.append({"Table": name, "LightGBM": cell(peer, test), "oddflow": cell(ours, test)})
    return rows


def min_max(train: Part, test: Part) -> tuple[np.ndarray, np.ndarray]:
    """Give the peers one-hot text, and numbers from 0 to 1."""
    encoder = Encoder.fit(train.features, scaling="minmax")
    return encoder.transform(train.features), encoder.transform(test.features)


def attack_chances(classifier, train: Part, test: Part) -> np.ndarray:
    # Unscaled, since a forest cannot split values that min-max has squeezed to within 1e-7.
    encoder = Encoder.fit(train.features, scaling="none")
    known, new = (encoder.transform(part.features).clip(-1e38, 1e38) for part in (train, test))
    return classifier.fit(known, train.is_attack).predict_proba(new)[:, 1]


if __name__ == "__main__":
    main()
