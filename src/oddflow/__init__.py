"""Find intrusions in network flow logs by comparing traffic with its nearest neighbours."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oddflow.errors import OddflowError as OddflowError
    from oddflow.jobs.learn import learn as learn
    from oddflow.jobs.mark import list_marks as list_marks
    from oddflow.jobs.mark import mark as mark
    from oddflow.jobs.mark import unmark as unmark
    from oddflow.jobs.remember import remember as remember
    from oddflow.jobs.scan import scan as scan
    from oddflow.readers.logs.options import ReadOptions as ReadOptions
    from oddflow.readers.logs.whole import read_flows as read_flows
    from oddflow.report.scan.ecs import ecs_event as ecs_event
    from oddflow.report.scan.page import scan_page as scan_page
    from oddflow.synthetic.example import example as example
    from oddflow.tables.estimators.ekmc.classifier import EKMC as EKMC
    from oddflow.tables.estimators.ekmc.metacost import MetaCost as MetaCost
    from oddflow.tables.estimators.ekmc.sdmr import SDMR as SDMR
    from oddflow.tables.estimators.hybrid.intrusion_detector import (
        IntrusionDetector as IntrusionDetector,
    )
    from oddflow.tables.estimators.nndv.classifier import NNDVClassifier as NNDVClassifier
    from oddflow.tables.estimators.nndv.detector import NNDV as NNDV
    from oddflow.tables.estimators.saving import load as load
    from oddflow.tables.estimators.saving import save as save
    from oddflow.tables.estimators.search.knn import KNNClassifier as KNNClassifier
    from oddflow.tables.estimators.search.knn import KNNRegressor as KNNRegressor
    from oddflow.tables.estimators.search.nearest_neighbors import (
        NearestNeighbors as NearestNeighbors,
    )
    from oddflow.tables.estimators.search.transformers import (
        KNeighborsTransformer as KNeighborsTransformer,
    )
    from oddflow.tables.estimators.search.transformers import (
        RadiusNeighborsTransformer as RadiusNeighborsTransformer,
    )
    from oddflow.tables.evaluation.comparison import evaluate as evaluate

# Names load on first use, so that the command line starts without scikit-learn or numba.
_HOMES = {
    "EKMC": "tables.estimators.ekmc.classifier",
    "IntrusionDetector": "tables.estimators.hybrid.intrusion_detector",
    "KNNClassifier": "tables.estimators.search.knn",
    "KNNRegressor": "tables.estimators.search.knn",
    "KNeighborsTransformer": "tables.estimators.search.transformers",
    "MetaCost": "tables.estimators.ekmc.metacost",
    "NNDV": "tables.estimators.nndv.detector",
    "NNDVClassifier": "tables.estimators.nndv.classifier",
    "NearestNeighbors": "tables.estimators.search.nearest_neighbors",
    "OddflowError": "errors",
    "RadiusNeighborsTransformer": "tables.estimators.search.transformers",
    "ReadOptions": "readers.logs.options",
    "SDMR": "tables.estimators.ekmc.sdmr",
    "ecs_event": "report.scan.ecs",
    "evaluate": "tables.evaluation.comparison",
    "example": "synthetic.example",
    "learn": "jobs.learn",
    "list_marks": "jobs.mark",
    "load": "tables.estimators.saving",
    "mark": "jobs.mark",
    "read_flows": "readers.logs.whole",
    "remember": "jobs.remember",
    "save": "tables.estimators.saving",
    "scan": "jobs.scan",
    "scan_page": "report.scan.page",
    "unmark": "jobs.mark",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'oddflow' has no attribute {name!r}")
    return getattr(import_module(f"oddflow.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
