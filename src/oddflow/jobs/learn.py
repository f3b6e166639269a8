"""Making a model from logs, and keeping it up to date."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from oddflow.detection.detect import detect
from oddflow.detection.results import Coverage, Incident
from oddflow.detection.scores.normal_traffic import build_baseline, without_incidents
from oddflow.detection.space.placement import Traffic
from oddflow.engine.runners import Progress, Runner, open_runner
from oddflow.errors import OddflowError
from oddflow.net.addresses import parse_networks
from oddflow.readers.logs.inputs import InputSplit, Logs, plan_inputs
from oddflow.readers.logs.options import ReadOptions
from oddflow.readers.text.errors import NoFlowsError
from oddflow.storage.atomic import StrPath
from oddflow.storage.container import LaterReleaseError, check_replaceable
from oddflow.storage.locking import locked
from oddflow.store.ageing import aged
from oddflow.store.model import KEEP_DAYS, LearnedPeriod, Model, require_file
from oddflow.store.statuses import stored_marks
from oddflow.store.workspace import Workspace
from oddflow.triage.adjusters import adjusters_for
from oddflow.units import count_text, moment

logger = logging.getLogger("oddflow")

MOST_DAYS = 36_500
MOST_LISTED = 50
_MOST_FINGERPRINTS = 200_000
_SAMPLE_BYTES = 1 << 16


@dataclass(frozen=True, kw_only=True)
class Learned:
    """What a call of `learn` did."""

    added: Coverage  # Empty if the model had it all.
    left_out_flows: int  # Those of incidents.
    known_files: int  # Passed over, for having been learnt before.
    baseline: Coverage  # All that the model now holds.
    left_out: tuple[Incident, ...] = ()  # The worst of those incidents.
    unusual: tuple[Incident, ...] = ()  # The oddest of what is now taken as normal.


def learn(
    logs: Logs,
    output: StrPath,
    *,
    update: bool = False,
    keep_days: float | None = None,
    local_networks: Iterable[str] = (),
    options: ReadOptions | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Learned:
    """Save mostly normal traffic as a model, for ``scan(..., model=output)``.

    Parameters
    ----------
    logs : path, data frame, or a list of these
    output : path
        The model file. If it exists, its marks are kept.
    update : bool
        Add to the model, leaving out whatever it flags, instead of replacing its baseline.
    keep_days : float, optional
        How long updates keep traffic that does not recur. The model remembers it; at first, 30.
    local_networks, options, scheduler, progress
        As for `scan`. The model remembers the networks.

    Examples
    --------
    >>> from oddflow.synthetic.example import example
    >>> office, path = example(), getfixture("tmp_path") / "office.model"
    >>> learn(office.baseline, path).added.flow_count == len(office.baseline)
    True
    >>> learn(office.today, path, update=True).left_out_flows > 1_000
    True
    """
    if keep_days is not None and not 0 < keep_days <= MOST_DAYS:
        raise OddflowError(f"keep_days is {keep_days}; use a number above 0, up to {MOST_DAYS:,}.")
    require_file(output)
    check_replaceable(output, "baseline")
    old = _existing(output) if update else None
    networks = parse_networks([*local_networks, *(old.local_networks if old else ())])
    splits = plan_inputs(logs, options)
    prints = {split.path: _fingerprint(split) for split in splits if split.portable}
    seen = set(old.fingerprints.tolist() if old else ())
    known = {path for path, fingerprint in prints.items() if fingerprint in seen}
    unread = [split for split in splits if split.path not in known]
    try:
        with open_runner(scheduler if unread else None, progress) as runner:
            traffic = Traffic.read(unread, networks, runner)
            addition, left_out, oddest = _learn_period(traffic, old, runner)
    except NoFlowsError as error:  # An archive also grows by files that are no flow logs.
        if not (old and old.baseline and known):
            raise
        if unread:
            logger.info("%s", error)
        addition, left_out, oddest = old, 0, ()
    addition.fingerprints = np.array(list(prints.values()), np.uint64)
    addition.local_networks = tuple(dict.fromkeys(map(str, networks)))
    sources = [split.path for split in splits if split.frame is None]
    before, after = _save(addition, output, sources, update=update, keep_days=keep_days)
    assert after.baseline
    flagged = [each for each in oddest if each.severity != "info" and old and old.baseline]
    added = [period.coverage for period in after.periods if period not in before]
    return Learned(
        added=sum(added, Coverage()),
        left_out_flows=left_out,
        known_files=len(known),
        baseline=after.baseline.coverage,
        left_out=tuple(flagged),
        unusual=tuple(oddest[len(flagged) :]),
    )


def _learn_period(
    traffic: Traffic, old: Model | None, runner: Runner
) -> tuple[Model, int, Sequence[Incident]]:
    """Make a model of new traffic alone. Give the flows left out, and the oddest activities."""
    clean, earlier, adjuster = traffic, old.baseline if old else None, None
    if old and earlier:
        # What a benign mark hides is left out too, so that undoing the mark brings it back.
        malicious = [mark for mark in old.marks if mark.verdict == "malicious"]
        adjuster = adjusters_for(malicious, earlier)
        clean = without_incidents(traffic, earlier, runner, adjuster=adjuster)
    oddest = detect(traffic, earlier, runner, top=MOST_LISTED, adjuster=adjuster).incidents
    left_out = traffic.coverage.flow_count - clean.coverage.flow_count
    if old and earlier and not clean.coverage.conversation_count:
        return old, left_out, oddest
    baseline = build_baseline(clean, runner)
    recent = moment(int(baseline.points["last"].quantile(0.9, "lower") or 0))
    period = LearnedPeriod(baseline.coverage, traffic.coverage.flow_count, recent)
    return Model(baseline=baseline, periods=[period]), left_out, oddest


def _save(
    addition: Model, output: StrPath, sources: list[str], *, update: bool, keep_days: float | None
) -> tuple[list[LearnedPeriod], Model]:
    """Write the model, with whatever others have written meanwhile. Give its old periods too."""
    with locked(output):
        current = _existing(output) if update else _replaceable(output)
        addition.keep_days = keep_days or (current.keep_days if current else KEEP_DAYS)
        addition.marks = current.marks if current else []
        model = aged(_joined(current, addition)) if current and update else addition
        model.write(output, sources)
    if addition.periods and not any(
        new.repeats(kept) for new in addition.periods for kept in model.periods
    ):
        logger.warning("The logs are older than the %g days that the model keeps.", model.keep_days)
    if current and current.baseline and not update:
        kept = f", and kept its {count_text(len(model.marks), 'mark')}" if model.marks else ""
        logger.info("Replaced the baseline in %s%s. To add to one, use --update.", output, kept)
    return current.periods if current and update else [], model


def _joined(current: Model, addition: Model) -> Model:
    periods, baseline = current.periods, current.baseline
    if fresh := [new for new in addition.periods if not any(map(new.repeats, periods))]:
        periods = [old for old in periods if not any(map(old.begins, fresh))] + fresh
        assert addition.baseline
        baseline = baseline.updated(addition.baseline) if baseline else addition.baseline
    older = current.fingerprints[~np.isin(current.fingerprints, addition.fingerprints)]
    return replace(
        addition,
        baseline=baseline,
        periods=periods,
        fingerprints=np.concatenate([older, addition.fingerprints])[-_MOST_FINGERPRINTS:],
        local_networks=tuple(dict.fromkeys(current.local_networks + addition.local_networks)),
    )


def _existing(path: StrPath) -> Model | None:
    is_there = Path(path).exists() and Path(path).stat().st_size
    return Model.read(path) if is_there else None


def _replaceable(path: StrPath) -> Model | None:
    """Give what must outlast learning afresh, which is the remedy for a damaged model."""
    try:
        return _existing(path)
    except LaterReleaseError:
        raise
    except OddflowError:
        marks = []
    with (
        suppress(OSError, OddflowError),
        Workspace(path) as workspace,
        workspace.database.connection() as connection,
    ):
        marks = sorted(stored_marks(connection), key=lambda mark: mark.time)
    kept = count_text(len(marks), "mark")
    logger.warning("%s was damaged. Its state folder had a copy of %s.", path, kept)
    return Model(marks=marks)


def _fingerprint(split: InputSplit) -> int:
    """Recognise a file under any name, by its size and both its ends."""
    with Path(split.path).open("rb") as file:
        head = file.read(_SAMPLE_BYTES)
        size = file.seek(0, 2)
        file.seek(max(size - _SAMPLE_BYTES, 0))
        digest = hashlib.blake2b(b"%d " % size + head + file.read(), digest_size=8)
    return int.from_bytes(digest.digest())
