"""The wording that an evaluation's table and page share. Both are made from its JSON form."""

from pathlib import PurePath
from typing import Any

Document = dict[str, Any]

MEASURES = {
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "false_alarm_rate": "false alarms",
    "miss_rate": "missed",
    "true_negative_rate": "true negatives",
    "roc_area": "ROC area",
    "pr_area": "PR area",
    "seen_recall": "seen recall",
    "unseen_recall": "unseen recall",
    "accuracy_without_copies": "accuracy without copies",
}
DETECTORS = {
    "hybrid": "oddflow's default, IntrusionDetector. It adds a row's distance from its nearest "
    "normal rows to a vote between those and its nearest attacks, so it can flag new kinds too.",
    "nndv": "Nearest-neighbour distance variance. It learns from normal rows alone.",
    "knn": "The vote of the nearest labelled rows.",
    "ekmc": "Feature selection and principal components, then MetaCost over k-NN.",
    "always-normal": "Flags nothing: the accuracy to beat.",
    "random-forest": "scikit-learn's RandomForestClassifier, at its defaults.",
    "gradient-boosting": "scikit-learn's HistGradientBoostingClassifier, at its defaults.",
    "lightgbm": "LightGBM's classifier, at its defaults.",
    "isolation-forest": "scikit-learn's IsolationForest. It learns from normal rows alone.",
}
MATCHED_MEASURES = ("accuracy", "recall", "unseen_recall", "false_alarm_rate")


def describe_setup(setup: Document) -> str:
    """Say what was trained and tested on."""
    table, test = (PurePath(setup[key] or "a frame").name for key in ("table", "test_table"))
    protocol = {
        "pair": f"Trained on {table} and tested on {test}",
        "folds": f"{setup['n_splits']} random folds of {table}",
        "time": f"Trained on the earlier rows of {table} and tested on the later",
        "order": f"Trained on the first rows of {table} and tested on the last",
        "families": f"Each of {setup['n_splits']} attack families of {table} left out in turn",
    }[setup["split"]]
    if setup["normal_only"]:
        protocol += ", learning from normal rows only"
    return (
        f"{protocol}: {setup['test_rows']:,} test rows, {setup['test_attacks']:,} of them attacks."
    )


def describe_leaks(evaluation: Document) -> list[str]:
    """Give a note for each kind of leak."""
    leaks = evaluation["leaks"]
    columns = [f"{leak['column']!r} ({leak['balanced_accuracy']:.1%})" for leak in leaks["columns"]]
    sentences = []
    if columns:
        subject = "Each of these columns" if columns[1:] else "This column"
        sentences.append(
            f"{subject} alone gives the label away (balanced accuracy in brackets): "
            f"{', '.join(columns)}. Compare with a run that uses --drop."
        )
    if copies := leaks["copied_rows"]:
        share = copies / evaluation["setup"]["test_rows"]
        rows, occur = ("row", "occurs") if copies == 1 else ("rows", "occur")
        sentences.append(f"{copies:,} test {rows} ({share:.1%}) also {occur} in training.")
    return sentences


def own_threshold(evaluation: Document) -> list[Document]:
    """Give the results of the detectors as they come."""
    return [result for result in evaluation["results"] if not result["matched_to"]]


def matched_threshold(evaluation: Document) -> list[Document]:
    """Give the first method and the baselines that were held to its false-alarm rate, if any."""
    matched = [result for result in evaluation["results"] if result["matched_to"]]
    return [evaluation["results"][0], *matched] if matched else []


def contenders(evaluation: Document) -> list[Document]:
    """Give the results that have curves and recalls worth showing."""
    return [result for result in own_threshold(evaluation) if result["name"] != "always-normal"]


def seen_in_training(attack_type: Document) -> str:
    """Say whether an attack type was in training. With folds, a rare one may be only sometimes."""
    return {0: "yes", attack_type["rows"]: "no"}.get(attack_type["unseen_rows"], "partly")
