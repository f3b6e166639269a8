"""Fit plus predict for the neighbour estimators, beside PyOD and scikit-learn at their defaults."""

from pyod.models.knn import KNN
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, LocalOutlierFactor

from benchmarks.harness import Result, main, time_call
from benchmarks.search.matrices import labelled, nsl_kdd
from oddflow import NNDV, KNNClassifier, KNNRegressor, NNDVClassifier


def results():
    train, test = nsl_kdd()
    y = labelled("KDDTrain+").is_attack.to_numpy().astype(int)
    for size in 2000, None:
        yield from compare(train[:size], y[:size], test[:size])


def compare(train, y, test):
    def timing(model, labels=None, rows=train):
        return time_call(lambda: model.fit(rows, labels).predict(test))

    name = f"NSL-KDD, fit {len(train):,}, predict {len(test):,}"
    lof = LocalOutlierFactor(novelty=True)
    yield Result(
        "`NNDV`", name, timing(NNDV()), {"PyOD KNN": timing(KNN()), "scikit-learn LOF": timing(lof)}
    )
    peers = {"PyOD KNN on the normal rows": timing(KNN(), rows=train[y == 0])}
    yield Result("`NNDVClassifier`", name, timing(NNDVClassifier(), y), peers)
    for ours, peer in (KNNClassifier, KNeighborsClassifier), (KNNRegressor, KNeighborsRegressor):
        yield Result(
            f"`{ours.__name__}`", name, timing(ours(), y), {"scikit-learn": timing(peer(), y)}
        )


if __name__ == "__main__":
    main(results)
