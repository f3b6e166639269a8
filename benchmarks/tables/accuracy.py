"""IntrusionDetector's accuracy on test parts, beside LightGBM, a random forest and PyOD.

`benchmarks.tables.choices` and `benchmarks.tables.adapting` are the comparisons behind its design.
"""

from copy import copy

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from pyod.models.lof import LOF
from scipy.stats import gmean
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from benchmarks.tables.data import SPLIT_AT_RANDOM, Part, print_table, testing_part, training_part
from oddflow import IntrusionDetector
from oddflow.tables.encoding.encoder import Encoder
from oddflow.tables.evaluation.trials import Trial

RATES = 0.01, 0.03
N_LOCAL = 300


def main() -> None:
    print_table("KDDTrain+ to KDDTest+", unseen_attacks())
    parts = {name: (training_part(name), testing_part(name)) for name in SPLIT_AT_RANDOM}
    print_table("Normal rows only: ROC area; budget 1%", normal_only(parts))
    print_table("Random split: accuracy (false alarms); budget 1%", random_split(parts))


def unseen_attacks() -> list[dict[str, str]]:
    train, test = training_part("NSL-KDD"), testing_part("NSL-KDD")
    fitted = IntrusionDetector().fit(train.features, train.labels)
    peers = {name: attack_chances(peer, train, test) for name, peer in classifiers().items()}
    rows = [summary(name, chances > 0.5, train, test) for name, chances in peers.items()]
    rows += beside_peers("default", fitted, peers, train, test)
    adapted = copy(fitted).adapt(traffic=test.features)
    rows += beside_peers("adapted to the traffic", adapted, peers, train, test)

    # Some normal test rows become known. The peers learn from them too, and none is tested on them.
    known = np.random.default_rng(0).choice(np.flatnonzero(~test.is_attack), N_LOCAL, False)
    is_known = np.isin(np.arange(len(test.labels)), known)
    local, test = test.where(is_known), test.where(~is_known)
    more = Part(train.features.vstack(local.features), pl.concat([train.labels, local.labels]))
    peers = {name: attack_chances(peer, more, test) for name, peer in classifiers().items()}
    for name, traffic in (f"{N_LOCAL} normal rows", None), ("both", test.features):
        adapted = copy(fitted).adapt(local.features, traffic=traffic)
        rows += beside_peers(f"adapted to {name}", adapted, peers, train, test)
    return rows


def classifiers():
    return {
        "LightGBM": LGBMClassifier(verbose=-1, random_state=0),
        "random forest": RandomForestClassifier(n_jobs=-1, random_state=0),
    }


def beside_peers(title, detector, peers, train: Part, test: Part):
    for rate in RATES:
        flagged = detector.set_params(false_alarm_rate=rate).is_attack(test.features)
        row = summary(f"oddflow, {title}, rate {rate}", flagged, train, test)
        for name, chances in peers.items():
            # This threshold is read from the test labels, which favours the peer.
            matched = Trial(chances > 0.5, chances, 0, 0).matched_to(
                Trial(flagged, chances, 0, 0), test.is_attack, np.random.default_rng(0)
            )
            row[f"{name}, equal false alarms"] = f"{np.mean(matched.flagged == test.is_attack):.1%}"
        yield row


def summary(name, flagged, train: Part, test: Part) -> dict[str, str]:
    unseen = ~test.labels.is_in(train.labels.unique().to_list()).to_numpy()
    return {
        "Detector": name,
        "Accuracy": f"{np.mean(flagged == test.is_attack):.1%}",
        "False alarms": f"{flagged[~test.is_attack].mean():.1%}",
        "Recall, unseen types": f"{flagged[unseen].mean():.1%}",
        **{f"{peer}, equal false alarms": "" for peer in classifiers()},
    }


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
