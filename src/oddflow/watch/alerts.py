"""What has been reported, so that each episode of an incident or a story is reported once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from oddflow.detection.results import SEVERITIES, Incident, ScanResult, Story
from oddflow.store.checkpoint import Alert
from oddflow.units import microseconds

MOST_KEPT = 50_000  # Names. Those seen longest ago are forgotten.
MOST_EPISODES = 64  # Of one name.


class Alerts:
    """Alerts by name. Sightings more than `lapse` microseconds apart are separate episodes."""

    def __init__(self, lapse: int, saved: Iterable[Alert] = ()) -> None:
        self._lapse = lapse
        self._episodes: dict[str, list[Alert]] = {}
        for alert in saved:
            self._episodes.setdefault(alert.name, []).append(alert)

    def __iter__(self) -> Iterator[Alert]:
        return (alert for episodes in self._episodes.values() for alert in episodes)

    def __len__(self) -> int:
        return len({alert.id for alert in self})

    def take_in(self, result: ScanResult) -> tuple[ScanResult, set[str]]:
        """Give a result back under the ids that were first reported, and say what is news.

        That is the id of each incident that is new or more severe, and the host of each story
        that is more severe than anything reported of it or of its incidents.
        """
        incidents, news = self.take_incidents(result.incidents)
        ids = {old.id: new.id for old, new in zip(result, incidents, strict=True)}
        told = {alert.id: alert.severity for each in result if (alert := self._alert_on(each))}
        stories = [_renamed(story, ids) for story in result.stories]
        for story in stories:
            name, severity = f"story-{story.host}", SEVERITIES.index(story.severity)
            if severity > max((told.get(id_, 0) for id_ in story.incident_ids), default=0):
                sighting = Alert(
                    name, name, severity, microseconds(story.start), microseconds(story.end)
                )
                news |= {story.host} if self._note(sighting, self._episode_of(sighting)) else set()
        hidden = [
            replace(each, id=alert.id) if (alert := self._alert_on(each)) else each
            for each in result.hidden_incidents
        ]
        renamed = replace(
            result,
            incidents=tuple(incidents),
            stories=tuple(stories),
            hidden_incidents=tuple(hidden),
        )
        return renamed, news

    def take_incidents(self, incidents: Sequence[Incident]) -> tuple[list[Incident], set[str]]:
        """Give incidents the ids that they first had, and give the ids of the new or worse ones.

        An incident is named after its earliest activity, so it is renamed when that slides out of
        the window, or an earlier one arrives late. Its conversations then show who it was.
        """
        sightings = list(map(_sighting, incidents))
        earlier = [self._episode_of(each) for each in sightings]
        taken = {alert.id for alert in earlier if alert}
        by_trace: dict[str, list[Alert]] = {}
        for alert in () if all(earlier) else self:
            for trace in alert.traces:
                by_trace.setdefault(trace, []).append(alert)
        renamed, news = [], set()
        for incident, sighting, known in zip(incidents, sightings, earlier, strict=True):
            alike = (alert for trace in sighting.traces for alert in by_trace.get(trace, ()))
            known = known or next(
                (each for each in alike if each.id not in taken and self._meets(each, sighting)),
                None,
            )
            taken.add(id_ := known.id if known else incident.id)
            renamed.append(replace(incident, id=id_))
            if self._note(sighting, known):
                news.add(id_)
        return renamed, news

    def covers(self, incident: Incident) -> bool:
        """Tell whether an incident has been reported as at least this severe."""
        known = self._alert_on(incident)
        return bool(known and known.severity >= SEVERITIES.index(incident.severity))

    def _alert_on(self, incident: Incident) -> Alert | None:
        return self._episode_of(_sighting(incident))

    def _episode_of(self, sighting: Alert) -> Alert | None:
        episodes = reversed(self._episodes.get(sighting.name, ()))
        return next((each for each in episodes if self._meets(each, sighting)), None)

    def _meets(self, one: Alert, other: Alert) -> bool:
        return max(one.start, other.start) - min(one.end, other.end) <= self._lapse

    def _note(self, sighting: Alert, known: Alert | None) -> bool:
        """Remember a sighting, and tell whether it is news."""
        others = [each for each in self._episodes.pop(sighting.name, ()) if each is not known]
        is_news = not known or sighting.severity > known.severity
        if known:
            sighting = replace(
                sighting,
                id=known.id,
                severity=max(known.severity, sighting.severity),
                start=min(known.start, sighting.start),
                end=max(known.end, sighting.end),
            )
        self._episodes[sighting.name] = [*others, sighting][-MOST_EPISODES:]
        for name in list(islice(self._episodes, max(len(self._episodes) - MOST_KEPT, 0))):
            del self._episodes[name]
        return is_news


def _renamed(story: Story, ids: dict[str, str]) -> Story:
    steps = [
        replace(step, incident_id=ids[step.incident_id]) if step.incident_id in ids else step
        for step in story.steps
    ]
    own = tuple(ids.get(id_, id_) for id_ in story.incident_ids)
    return replace(story, steps=tuple(steps), incident_ids=own)


def _sighting(incident: Incident) -> Alert:
    port = incident.dst_port or ""
    traces = sorted({f"{incident.kind} {f.src_ip} {f.dst_ip} {port}" for f in incident.flows})
    times = microseconds(incident.start), microseconds(incident.end)
    severity = SEVERITIES.index(incident.severity)
    return Alert(incident.id, incident.id, severity, *times, tuple(traces))
