"""What a researcher would write with pandas and scikit-learn in place of train and predict.

    python knn_script.py train|predict TABLE MODEL [--vote-only]

It takes a 5-NN vote, flags rows far from the normal ones, and names the column with the largest
gap. With --vote-only it leaves out the distance and its threshold, and explains from the vote.
"""

import sys

import joblib
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

TEXT, LABEL = [1, 2, 3], 41  # NSL-KDD's layout


def train(table: pd.DataFrame, model: str, vote_only: bool) -> None:
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), TEXT),
        remainder=make_pipeline(
            FunctionTransformer(np.log1p, feature_names_out="one-to-one"), StandardScaler()
        ),
    )
    rows, labels = encoder.fit_transform(table.iloc[:, :LABEL]), table.iloc[:, LABEL].to_numpy(str)
    vote = KNeighborsClassifier().fit(rows, labels)
    normal, search, threshold = rows, vote, np.inf
    if not vote_only:
        shuffled = np.random.default_rng(0).permutation(rows[labels == "normal"])
        held_out, normal = shuffled[:5000], shuffled[5000:]
        search = NearestNeighbors().fit(normal)
        threshold = np.quantile(search.kneighbors(held_out)[0].mean(axis=1), 0.97)
    joblib.dump((encoder, vote, labels, search, normal, threshold), model)


def predict(table: pd.DataFrame, model: str, vote_only: bool) -> None:
    encoder, vote, labels, search, normal, threshold = joblib.load(model)
    rows = encoder.transform(table.iloc[:, :LABEL])
    distances, nearest = search.kneighbors(rows)
    voters = nearest if vote_only else vote.kneighbors(rows, return_distance=False)
    names, codes = np.unique(labels[voters], return_inverse=True)
    winners = names[(codes[:, :, None] == np.arange(len(names))).sum(axis=1).argmax(axis=1)]
    scores = distances.mean(axis=1)
    verdicts = np.where((winners == "normal") & (scores > threshold), "unknown attack", winners)
    column = encoder.get_feature_names_out()[np.abs(rows - normal[nearest[:, 0]]).argmax(axis=1)]
    reasons = pd.Series(column) + " differs from row " + pd.Series(nearest[:, 0]).astype(str)
    answers = {"verdict": verdicts, "is_attack": verdicts != "normal", "score": scores}
    pd.DataFrame(answers | {"reason": reasons}).to_csv(sys.stdout, index_label="row")


if __name__ == "__main__":
    action, path, model, *options = sys.argv[1:]
    {"train": train, "predict": predict}[action](
        pd.read_csv(path, header=None).add_prefix("x"), model, "--vote-only" in options
    )
