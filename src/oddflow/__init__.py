"""Find intrusions in network flow logs by comparing traffic with its nearest neighbours."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oddflow.errors import OddflowError as OddflowError

# Names load on first use, so that the command line starts without scikit-learn or numba.
_HOMES = {
    "EKMC": "estimators.ekmc",
    "IntrusionDetector": "estimators.intrusion_detector",
    "KNNClassifier": "estimators.knn",
    "KNNRegressor": "estimators.knn",
    "MetaCost": "estimators.metacost",
    "NNDV": "estimators.nndv",
    "NNDVClassifier": "estimators.nndv_classifier",
    "NearestNeighbors": "estimators.nearest_neighbors",
    "OddflowError": "errors",
    "ReadOptions": "readers.options",
    "SDMR": "estimators.sdmr",
    "ecs_event": "report.ecs",
    "evaluate": "evaluation.comparison",
    "learn": "detection.saved.learn",
    "list_marks": "detection.saved.marking",
    "load": "estimators.saving",
    "mark": "detection.saved.marking",
    "read_flows": "readers.logs",
    "save": "estimators.saving",
    "scan": "detection.scanning",
    "scan_page": "report.scan_page",
    "unmark": "detection.saved.marking",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'oddflow' has no attribute {name!r}")
    return getattr(import_module(f"oddflow.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
