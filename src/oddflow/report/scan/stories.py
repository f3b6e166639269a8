"""Stories for a terminal, a spreadsheet and a SIEM."""

import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import polars as pl

from oddflow.detection.results import Step, Story
from oddflow.report.scan import captions
from oddflow.report.scan.ecs import alert_frame, cleaned, iso_time, valid_address, with_iso_times
from oddflow.report.scan.incident_table import SEVERITY_STYLES, styled

_CSV_COLUMNS = (
    "rank", "host", "name", "severity", "score", "start", "end", "stages", "reason", "incident_ids",
    "linked_hosts",
)  # fmt: skip


def story_event(story: Story) -> dict[str, Any]:
    """Give a host's story as a nested Elastic Common Schema alert, ready for `json.dumps`."""
    hosts = [story.host, *(link.host for link in story.links)]
    event = alert_frame(story, f"story-{story.host}", "oddflow.story") | {
        "message": f"{story.severity} story: {story.reason}",
        "host": {"ip": list(filter(None, [valid_address(story.host)])), "name": story.name},
        "source": {"ip": valid_address(story.host)},  # Every line of a watch has one.
        "rule": {"name": "story"},
        "related": {"ip": list(filter(None, map(valid_address, hosts)))},
        "oddflow": {
            "kind": "story",
            "score": story.score,
            "severity": story.severity,
            "stages": story.stages,
            "incident_ids": story.incident_ids,
            "steps": [
                asdict(step) | {"start": iso_time(step.start), "end": iso_time(step.end)}
                for step in story.steps
            ],
            "score_parts": [asdict(part) for part in story.parts],
            "links": [asdict(link) for link in story.links],
            "alerts": [with_iso_times(alert) for alert in story.alerts] or None,
        },
    }
    return dict(cleaned(event))


def story_frame(stories: Sequence[Story]) -> pl.DataFrame:
    rows = [
        (
            rank, story.host, story.name, story.severity, story.score, iso_time(story.start),
            iso_time(story.end), " ".join(story.stages), story.reason,
            " ".join(story.incident_ids), " ".join(link.host for link in story.links),
        )
        for rank, story in enumerate(stories, 1)
    ]  # fmt: skip
    return pl.DataFrame(rows, schema=_CSV_COLUMNS, orient="row", infer_schema_length=None)


def story_table(stories: Sequence[Story], *, width: int | None = None, color: bool = False) -> str:
    """Give each story a heading and its steps or, with no `width`, one line."""
    lines = []
    for rank, story in enumerate(stories, 1):
        severity = styled(f"{story.severity:8}", SEVERITY_STYLES[story.severity], color)
        heading = (
            f"{rank:>2}  {severity}  {story.score:4.1f}  {styled(host_text(story), '1', color)}"
        )
        if width is None:
            lines.append(f"{heading}  {captions.clipped(story.reason, 2_000)}")
            continue
        asides = [f"score: {score_sum(story)}"]
        asides += [f"linked: {link.host}, {link.reason}" for link in story.links[:5]]
        lines += [heading, *(line for step in story.steps for line in _wrapped(_step(step), width))]
        lines += [styled(line, "2", color) for text in asides for line in _wrapped(text, width)]
        lines.append("")
    return "".join(f"{line}\n" for line in lines)


def host_text(story: Story) -> str:
    name = f" ({captions.clipped(story.name, 40)})" if story.name else ""
    return captions.clipped(story.host, 45) + name


def score_sum(story: Story) -> str:
    """Take a score apart, as in "5.1 beacon + 1.6 upload"."""
    return " + ".join(f"{part.points:.1f} {part.kind}" for part in story.parts)


def _step(step: Step) -> str:
    source = f"id {step.incident_id}" if step.incident_id else "too weak to be listed alone"
    return f"{captions.moment(step.start)}  {step.stage or step.kind}: {step.text}; {source}"


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(
        captions.clipped(text, 500),
        max(width, 30),
        initial_indent=" " * 4,
        subsequent_indent=" " * 6,
        break_on_hyphens=False,
    )
