"""Find intrusions in network flow logs by comparing traffic with its nearest neighbours."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oddflow.detection.saved.learn import learn as learn
    from oddflow.detection.saved.marking import list_marks as list_marks
    from oddflow.detection.saved.marking import mark as mark
    from oddflow.detection.saved.marking import unmark as unmark
    from oddflow.detection.scanning import scan as scan
    from oddflow.detection.synthetic.example import example as example
    from oddflow.errors import OddflowError as OddflowError
    from oddflow.estimators.ekmc import EKMC as EKMC
    from oddflow.estimators.intrusion_detector import IntrusionDetector as IntrusionDetector
    from oddflow.estimators.knn import KNNClassifier as KNNClassifier
    from oddflow.estimators.knn import KNNRegressor as KNNRegressor
    from oddflow.estimators.metacost import MetaCost as MetaCost
    from oddflow.estimators.nearest_neighbors import NearestNeighbors as NearestNeighbors
    from oddflow.estimators.nndv import NNDV as NNDV
    from oddflow.estimators.nndv_classifier import NNDVClassifier as NNDVClassifier
    from oddflow.estimators.saving import load as load
    from oddflow.estimators.saving import save as save
    from oddflow.estimators.sdmr import SDMR as SDMR
    from oddflow.evaluation.comparison import evaluate as evaluate
    from oddflow.readers.logs import read_flows as read_flows
    from oddflow.readers.options import ReadOptions as ReadOptions
    from oddflow.report.ecs import ecs_event as ecs_event
    from oddflow.report.scan_page import scan_page as scan_page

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
    "example": "detection.synthetic.example",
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
