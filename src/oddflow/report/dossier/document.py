"""A dossier as one line of JSON."""

import json

from oddflow.pivots.dossier import Dossier
from oddflow.report.scan.ecs import ecs_event, iso_time
from oddflow.report.scan.stories import story_event


def dossier_line(dossier: Dossier) -> str:
    """Give the tables by their keys, and incidents and the story as `scan` writes them."""
    profile = dossier.profile
    document = {
        "subject": profile and profile.subject.value,
        "owner": profile and profile.owner,
        "incident": dossier.incident and ecs_event(dossier.incident),
        "story": dossier.story and story_event(dossier.story),
        "related": list(map(ecs_event, dossier.related)),
        **{each.key: {"total": each.total, "rows": each.rows} for each in dossier.sections},
    }
    kept = {name: value for name, value in document.items() if value is not None}
    return json.dumps(kept, separators=(",", ":"), default=iso_time) + "\n"
