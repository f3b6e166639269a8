"""Forgetting what is old by the traffic's own clock, which a wrong date must not move."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from oddflow.detection.results import Coverage
from oddflow.store.model import LearnedPeriod, Model

LONGEST_PAUSE = timedelta(days=180)  # A longer jump between periods may be a wrong clock.
LONGEST_LEAD = timedelta(days=3)  # How far a sensor may be ahead of this machine.
SMALLEST_SHARE = 0.01  # Of the largest period's flows. A smaller period may be only stray rows.


def aged(model: Model) -> Model:
    """Forget what has not been seen for the model's `keep_days`."""
    if not (model.baseline and model.periods):
        return model
    present = _present(model.periods)
    horizon = present - timedelta(days=min(model.keep_days, present.toordinal() - 2))
    periods = [each for each in model.periods if each.recent >= horizon]
    total = sum((each.coverage for each in periods), Coverage())
    dated = [each.coverage for each in periods if each.recent <= present + LONGEST_LEAD]
    span = sum(dated, Coverage())
    coverage = replace(total, start=span.start, end=span.end)
    baseline = replace(model.baseline, coverage=coverage).since(horizon)
    return replace(model, baseline=baseline, periods=periods)


def _present(periods: Sequence[LearnedPeriod]) -> datetime:
    """Give the latest time of the era that has the most flows.

    Periods dated after it are kept. If their clock is the right one, they soon outweigh it.
    """
    limit = datetime.now(UTC) + LONGEST_LEAD
    possible = [each for each in periods if each.recent <= limit] or periods
    fewest = SMALLEST_SHARE * max(each.flows_read for each in possible)
    eras: list[list[LearnedPeriod]] = []
    for period in sorted(possible, key=lambda each: each.recent):
        if period.flows_read >= fewest:
            if not eras or period.recent - eras[-1][-1].recent > LONGEST_PAUSE:
                eras.append([])
            eras[-1].append(period)
    # One period alone does not unseat an earlier era, however large it is.
    settled = [era for number, era in enumerate(eras) if not number or len(era) > 1]
    return max(settled, key=lambda era: sum(each.flows_read for each in era))[-1].recent
