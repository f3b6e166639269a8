"""Saves estimators to a model file and loads them, without pickle."""

from collections.abc import Iterable
from dataclasses import MISSING, fields, is_dataclass
from functools import cached_property, partial
from importlib import import_module
from typing import Any

import numpy as np

from oddflow.errors import OddflowError
from oddflow.neighbors.index import NeighborIndex
from oddflow.storage.atomic import StrPath
from oddflow.storage.container import read_model, write_model
from oddflow.storage.packing import refuse_name

# A file can only choose among these. The names on the left are the file format, and so are the
# parameters, fitted attributes and fields of the classes; the homes on the right may move.
TYPES = {
    "ballots": "scoring.votes.Ballots",
    "crowding": "tables.estimators.hybrid.evidence.Crowding",
    "distance": "tables.estimators.hybrid.evidence.Distance",
    "ekmc": "tables.estimators.ekmc.classifier.EKMC",
    "ekmc-method": "tables.estimators.table_methods.EKMCMethod",
    "encoder": "tables.encoding.encoder.Encoder",
    "intrusion-detector": "tables.estimators.hybrid.intrusion_detector.IntrusionDetector",
    "judge": "tables.estimators.hybrid.scorer.HybridScorer",
    "k-neighbors-transformer": "tables.estimators.search.transformers.KNeighborsTransformer",
    "knn-classifier": "tables.estimators.search.knn.KNNClassifier",
    "knn-method": "tables.estimators.table_methods.KNNMethod",
    "knn-regressor": "tables.estimators.search.knn.KNNRegressor",
    "metacost": "tables.estimators.ekmc.metacost.MetaCost",
    "nearest-neighbors": "tables.estimators.search.nearest_neighbors.NearestNeighbors",
    "nndv": "tables.estimators.nndv.detector.NNDV",
    "nndv-classifier": "tables.estimators.nndv.classifier.NNDVClassifier",
    "nndv-method": "tables.estimators.table_methods.NNDVMethod",
    "nndv-reference": "scoring.nndv.NNDVReference",
    "number-column": "tables.encoding.numbers.NumberColumn",
    "projection": "tables.estimators.ekmc.projection.Projection",
    "radius-transformer": "tables.estimators.search.transformers.RadiusNeighborsTransformer",
    "reference": "tables.estimators.hybrid.references.IndexedRows",
    "rows": "tables.estimators.hybrid.references.TrainingRows",
    "sdmr": "tables.estimators.ekmc.sdmr.SDMR",
    "separate-bags": "tables.estimators.ekmc.metacost_bags.SeparateBags",
    "shared-bags": "tables.estimators.ekmc.metacost_bags.SharedBags",
    "space": "tables.estimators.hybrid.references.Space",
    "surprise": "tables.scoring.tail_score.TailScore",
    "text-column": "tables.encoding.categories.TextColumn",
    "vote": "tables.estimators.hybrid.evidence.Vote",
}
# The same detector without its scikit-learn base, which takes a second to import.
_PLAIN_TYPES = {"intrusion-detector": "tables.estimators.hybrid.core.Hybrid"}
_NAMES = {f"oddflow.{home}": name for name, home in [*TYPES.items(), *_PLAIN_TYPES.items()]}
# Attributes that have another name in the file than in the code, by type.
_STORED_AS = {
    "intrusion-detector": {"scorer_": "judge_"},
    "judge": {"tail_score": "surprise"},
    "surprise": {"scores": "surprises"},
}
_INDEX_OPTIONS = ("metric", "power", "duplicates", "groups", "n_jobs")

State = dict[str, Any]


def save(
    estimator: Any, path: StrPath, *, notes: State | None = None, made_from: Iterable[StrPath] = ()
) -> None:
    """Write a fitted oddflow estimator to a model file, atomically.

    A file at `path` is replaced only if it is a saved estimator too. `notes` may hold arrays,
    frames and JSON values to keep beside the estimator. The file is no more readable than those
    that it is `made_from`.

    Examples
    --------
    >>> from oddflow import NearestNeighbors
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     save(NearestNeighbors(n_neighbors=1).fit([[0.0], [5.0]]), f"{folder}/two.model")
    ...     load(f"{folder}/two.model").kneighbors([[4.0]])
    (array([[1.]]), array([[1]]))
    """
    name = type(estimator).__name__
    if _name_of(estimator) is None or not hasattr(estimator, "fit"):
        raise OddflowError(f"cannot save a {name}: save takes an oddflow estimator, then a path.")
    if not any(attribute.endswith("_") for attribute in vars(estimator)):
        raise OddflowError(f"this {name} is not fitted. Call fit before saving it.")
    write_model(
        path,
        "estimator",
        {"estimator": estimator, "notes": notes or {}},
        describe=_describe,
        made_from=made_from,
    )


def load(path: StrPath) -> Any:
    """Read the estimator in a file made by `save` or by ``oddflow train``.

    It gives the same scores as the one that was saved. No code in the file is run.
    """
    return load_with_notes(path)[0]


def load_with_notes(path: StrPath, *, plain: bool = False) -> tuple[Any, State]:
    """Give the estimator and its notes. With `plain`, scikit-learn is imported only if needed."""
    types = TYPES | _PLAIN_TYPES if plain else TYPES
    contents = read_model(path, "estimator", rebuild=partial(_rebuild, types))
    if _name_of(contents.get("estimator")) is None:
        raise OddflowError(f"{path} holds no estimator. Make the model again.")
    return contents["estimator"], contents.get("notes", {})


def _name_of(value: object) -> str | None:
    return _NAMES.get(f"{type(value).__module__}.{type(value).__qualname__}")


def _describe(value: Any) -> tuple[str, State]:
    if type(value) is NeighborIndex:  # The tree is quick to rebuild, and free to change.
        options = {option: getattr(value, option) for option in _INDEX_OPTIONS}
        return "neighbor-index", {"rows": value.rows(), "first_row": value.first_row, **options}
    if type(value) is np.random.RandomState:
        return "random-state", {"state": value.get_state()}
    name = _name_of(value)
    if name is None:
        raise OddflowError(
            f"cannot save the {type(value).__name__} inside this estimator: a model file holds no "
            "code, so it takes only oddflow's own classes. Use one of those, or save with joblib."
        )
    stored_as = _STORED_AS.get(name, {})
    return name, {stored_as.get(key, key): held for key, held in _state_of(value).items()}


def _state_of(value: Any) -> State:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return {
        attribute: held
        for attribute, held in vars(value).items()
        if not isinstance(getattr(type(value), attribute, None), cached_property)
    }


def _rebuild(types: dict[str, str], name: str, state: State) -> Any:
    if name == "neighbor-index":
        index = NeighborIndex(state["rows"], **{option: state[option] for option in _INDEX_OPTIONS})
        index.renumber(state["first_row"])  # Other stored arrays go by the numbers of its points.
        return index
    if name == "random-state":
        random = np.random.RandomState()
        random.set_state(state["state"])
        return random
    if name not in types:
        refuse_name(name, state)
    in_code = {stored: key for key, stored in _STORED_AS.get(name, {}).items()}
    state = {in_code.get(key, key): held for key, held in state.items()}
    state = _with_newer_attributes(name, state)
    module, _, class_name = types[name].rpartition(".")
    cls = getattr(import_module(f"oddflow.{module}"), class_name)
    return _rebuild_dataclass(cls, state) if is_dataclass(cls) else _rebuild_estimator(cls, state)


def _with_newer_attributes(name: str, state: State) -> State:
    """Fill in the attributes that version 1 did not store."""
    if name == "sdmr":
        return {"text": "keep", **state}
    if name in ("knn-classifier", "knn-regressor") and "index_" in state:
        copies = state["ballots_"].copies if "ballots_" in state else state["copies_"]
        counts = {"n_voters_": int(copies.sum()), "n_samples_fit_": state["index_"].n_rows}
        return {"voting_rows_": None, **counts, **state}
    return state


def _rebuild_dataclass(cls: Any, state: State) -> Any:
    """Set the fields directly, as a constructor may do work. A newer field takes its default."""
    if not state.keys() <= {field.name for field in fields(cls)}:
        raise OddflowError(f"its {cls.__name__} has fields that this release does not know")
    value = object.__new__(cls)
    for field in fields(cls):
        held = (
            state[field.name] if field.default is MISSING else state.get(field.name, field.default)
        )
        object.__setattr__(value, field.name, held)
    return value


def _rebuild_estimator(cls: Any, state: State) -> Any:
    """Start from the defaults, so that a parameter newer than the file has a value."""
    estimator = cls()
    if any(hasattr(cls, attribute) for attribute in state):
        raise OddflowError(f"its {cls.__name__} has attributes that this release does not know")
    vars(estimator).update(state)
    return estimator
