"""Each host's story: what it did in order, and one score in which different stages add up."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from oddflow.detection import tuning
from oddflow.detection.incidents.host_names import HostNames
from oddflow.detection.incidents.wording import deed
from oddflow.detection.results import Incident, Link, ScorePart, Step, Story
from oddflow.detection.scores.threshold import severity_of
from oddflow.detection.space.axis import Row
from oddflow.detection.space.kinds import stage_of
from oddflow.detection.traffic.activities import ScanShape
from oddflow.units import count_text, microseconds, moment

MOST_TOLD = 6  # Steps in a story's sentences.
MOST_WEAK = 2  # Findings under the threshold, for each stage.


def stories_of(
    findings: pl.DataFrame,
    incidents: Sequence[Incident],
    threshold: float,
    top: int | None,
    host_names: HostNames,
) -> tuple[Story, ...]:
    """Tell the stories that score above the threshold, or the `top` worst.

    `findings` come worst first, and those under the threshold have no `id`.
    """
    is_weak = pl.col("id").is_null()
    rank = pl.int_range(pl.len()).over("host", "kind", is_weak)
    rows = (
        findings.filter(
            pl.col("kind") != "probing", ~is_weak | (pl.col("score") >= tuning.MIN_STORY_STEP_SCORE)
        )
        # What a remote host does is told in the story of its target.
        .with_columns(host=pl.when("from_inside").then("src_ip").otherwise("dst_ip"))
        .filter(~is_weak | (rank < MOST_WEAK))
        .to_dicts()
    )
    listed = {incident.id: incident for incident in incidents}
    steps: dict[str, list[Step]] = defaultdict(list)
    for row in rows:
        steps[row["host"]].append(_step(row, listed))
    # Being reached is a step only if the host that came has done something else wrong.
    suspects = {row["host"] for row in rows if row["id"] and row["kind"] != "lateral-movement"}
    for row in filter(_reaches_a_peer, rows):
        if row["dst_ip"] in steps and row["src_ip"] in suspects:
            steps[row["dst_ip"]].append(_step(row, listed, as_target=True))
    parts = {host: _score_parts(its) for host, its in steps.items()}
    scores = {host: round(sum(part.points for part in its), 2) for host, its in parts.items()}
    ranked = sorted(scores, key=lambda host: (-scores[host], host))
    told = [host for host in ranked if scores[host] > threshold] if top is None else ranked[:top]
    links = _links(rows, set(told))
    return tuple(
        _story(host, steps[host], parts[host], links[host], scores[host], threshold, host_names)
        for host in told
    )


def _reaches_a_peer(row: Row) -> bool:
    return bool(row["kind"] == "lateral-movement" and row["fan"] == ScanShape.NONE)


def _step(row: Row, listed: Mapping[str, Incident], *, as_target: bool = False) -> Step:
    incident = listed.get(row["id"])
    return Step(
        start=incident.start if incident else moment(row["began"]),
        end=incident.end if incident else moment(row["ended"]),
        stage=stage_of(row),
        kind=row["kind"],
        text=deed(row, incident, as_target=as_target or not row["from_inside"]),
        score=row["score"],
        incident_id=row["id"],
    )


def _score_parts(steps: list[Step]) -> tuple[ScorePart, ...]:
    """Count the worst step in full, and the worst of each other stage in part."""
    ranked = sorted(steps, key=lambda step: (-step.score, step.start))
    best = [step for step in ranked if step.stage]
    best = [step for n, step in enumerate(best) if step.stage not in {s.stage for s in best[:n]}]
    parts = [ScorePart(step.stage, step.kind, step.score, step.score) for step in best[:1]]
    for step, share in zip(best[1:], tuning.STAGE_SHARES, strict=False):
        points = share * (min(step.score, tuning.MAX_STAGE_SCORE) - tuning.STAGE_FLOOR_SCORE)
        parts.append(ScorePart(step.stage, step.kind, step.score, round(max(points, 0), 2)))
    # A step that is no stage of an intrusion stands alone.
    worst = ranked[0]
    if worst.score > sum(part.points for part in parts):
        return (ScorePart(worst.stage, worst.kind, worst.score, worst.score),)
    return tuple(parts)


def _links(rows: list[Row], hosts: set[str]) -> dict[str, dict[str, Link]]:
    """Link hosts that share a rare remote destination, or of which one got in to the other."""
    links: dict[str, dict[str, Link]] = defaultdict(dict)
    sharing: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        source, target = row["src_ip"], row["dst_ip"]
        if _reaches_a_peer(row):
            links[source].setdefault(target, Link(target, f"reached by {source}"))
            links[target].setdefault(source, Link(source, f"got in to {target}"))
        elif (
            row["outbound"]
            and row["fan"] == ScanShape.NONE
            and not row["popularity"]
            and row["clients"] <= tuning.MAX_LINKED_HOSTS
        ):
            sharing[row["domain"] or target].add(source)
    for site, users in sorted(sharing.items()):
        for host in users & hosts:
            for other in sorted(users - {host}):
                links[host].setdefault(other, Link(other, f"both use {site}"))
    return links


def _story(
    host: str,
    steps: list[Step],
    parts: tuple[ScorePart, ...],
    links: dict[str, Link],
    score: float,
    threshold: float,
    host_names: HostNames,
) -> Story:
    # A weak finding is told only if it is the worst of its stage, and so adds to the score.
    counted = {(part.kind, part.score) for part in parts}
    steps = [step for step in steps if step.incident_id or (step.kind, step.score) in counted]
    steps.sort(key=lambda step: (step.start, -step.score, step.text))
    name = host_names.at(host, microseconds(steps[0].start))
    return Story(
        host=host,
        name=name,
        score=score,
        severity=severity_of(score, threshold),
        reason=" ".join(_sentences(f"{name} ({host})" if name else host, steps, links)),
        start=steps[0].start,
        end=max(step.end for step in steps),
        stages=tuple(dict.fromkeys(step.stage for step in steps if step.stage)),
        steps=tuple(steps),
        incident_ids=tuple(dict.fromkeys(step.incident_id for step in steps if step.incident_id)),
        parts=parts,
        links=tuple(links.values()),
    )


def _sentences(subject: str, steps: list[Step], links: dict[str, Link]) -> Iterator[str]:
    worst = sorted(steps, key=lambda step: -step.score)[:MOST_TOLD]
    day = None
    for step in (step for step in steps if step in worst):
        when = (
            f"At {step.start:%H:%M}"
            if step.start.date() == day
            else f"On {step.start:%Y-%m-%d at %H:%M} UTC"
        )
        yield f"{when}, {subject if day is None else 'it'} {step.text}."
        day = step.start.date()
    if len(steps) > MOST_TOLD:
        yield f"It took {count_text(len(steps) - MOST_TOLD, 'milder step')} too."
    if shared := [link for link in links.values() if link.reason.startswith("both")][:3]:
        yield "See also " + "; ".join(f"{link.host}: {link.reason}" for link in shared) + "."
