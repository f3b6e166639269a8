"""The main job: logs in, incidents out."""

import logging
import math
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from oddflow.detection.detect import detect
from oddflow.detection.results import ScanResult
from oddflow.detection.scores.normal_traffic import build_baseline
from oddflow.detection.space.baseline import Baseline
from oddflow.detection.space.placement import Traffic
from oddflow.detection.tuning import BUDGET_INCIDENTS
from oddflow.engine.runners import Progress, open_runner
from oddflow.errors import OddflowError
from oddflow.net.addresses import parse_networks
from oddflow.readers.logs.inputs import InputSplit, Logs, plan_inputs
from oddflow.readers.logs.options import ReadOptions
from oddflow.storage.atomic import StrPath
from oddflow.store.model import Model
from oddflow.triage.adjusters import adjusters_for
from oddflow.triage.allow_list import AllowList
from oddflow.triage.indicators.lists import read_lists

logger = logging.getLogger("oddflow")


def scan(
    logs: Logs,
    *,
    baseline: Logs | Baseline | None = None,
    model: StrPath | None = None,
    allow: StrPath | None = None,
    intel: StrPath | Iterable[StrPath] = (),
    top: int | None = None,
    budget: int = BUDGET_INCIDENTS,
    threshold: float | None = None,
    local_networks: Iterable[str] = (),
    options: ReadOptions | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> ScanResult:
    """Find the activities in flow logs that are least like their nearest neighbours.

    The same flows give the same incidents, ids and scores in any order or split into files.

    Parameters
    ----------
    logs : path, data frame, or a list of these
        Files, folders, ``"-"`` for standard input, and Polars or pandas frames.
    baseline : logs or Baseline, optional
        Earlier, mostly normal traffic. Without it, the logs are compared with themselves.
    model : path, optional
        A file from `learn`: a baseline, and the marks to apply. `baseline` adds to it.
    allow : path, optional
        An allow list. What it and the marks hide is counted in the result's `hidden`.
    intel : path, or a list of these
        Lists of indicators. One contact with anything on them is an incident.
    top : int, optional
        Give this many of the worst incidents, above the threshold or not.
    budget : int
        The most incidents that ordinary traffic should raise. It sets the threshold, and is no cap.
    threshold : float, optional
        The score that an incident must exceed, in place of the one that `budget` gives.
    local_networks : iterable of str
        CIDR ranges that are local, besides private ones and what the sensor marks as such.
    options : ReadOptions, optional
        The time zone, column names and so on, for logs that need them.
    scheduler : str, optional
        The address of a Dask scheduler, or ``"local"`` to start one on this machine.
    progress : callable, optional
        Is told of each step.

    Returns
    -------
    ScanResult
        A sequence of incidents, worst first, with an account of what was read.

    Examples
    --------
    >>> from oddflow.synthetic.example import example
    >>> office = example()
    >>> [incident.kind for incident in scan(office.today, baseline=office.baseline, top=3)]
    ['port-scan', 'sweep', 'upload']
    """
    check_limits(top=top, budget=budget, threshold=threshold)
    saved = Model.read(model) if model else None
    allowed = AllowList.read(allow) if allow else None
    lists = read_lists([intel] if isinstance(intel, str | PathLike) else intel or ())
    networks = parse_networks([*local_networks, *(saved.local_networks if saved else ())])
    splits = plan_inputs(logs, options)
    with open_runner(scheduler, progress) as runner:
        if baseline is not None and not isinstance(baseline, Baseline):
            earlier = plan_inputs(baseline, options)
            if _files(splits) and _files(splits) <= _files(earlier):
                logger.warning(
                    "The baseline includes the logs being scanned, so their attacks count as "
                    "usual. Give only earlier logs as the baseline."
                )
            baseline = build_baseline(Traffic.read(earlier, networks, runner), runner)
        if saved and saved.baseline:
            baseline = saved.baseline.merged(baseline) if baseline else saved.baseline
        traffic = Traffic.read(splits, networks, runner)
        adjuster = adjusters_for(saved.marks if saved else (), baseline, allowed, lists)
        result = detect(
            traffic,
            baseline,
            runner,
            top=top,
            budget=budget,
            threshold=threshold,
            adjuster=adjuster,
            show_hidden=bool(saved),
        )
    for note in result.notes:
        logger.warning(note)
    return result


def _files(splits: Iterable[InputSplit]) -> set[Path]:
    return {Path(split.path).resolve() for split in splits if split.portable}


def check_limits(*, top: int | None = None, budget: int, threshold: float | None) -> None:
    """Refuse settings that make no sense, before any long work."""
    for name, count in (("top", top), ("budget", budget)):
        if count is not None and not 1 <= count <= 10**9:
            raise OddflowError(f"{name} is {count}; use a whole number from 1 to a billion.")
    if threshold is not None and not 0 <= threshold < math.inf:
        raise OddflowError(f"threshold is {threshold}; use a number of at least 0.")
