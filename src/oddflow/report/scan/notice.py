"""An alert as a short message for chat or mail."""

import re

from oddflow.detection.results import Incident
from oddflow.report.scan import captions

# What a chat would turn into a link or a mention.
_ACTIVE = re.compile(r"\.(?=[^\W\d_])|:(?=//)|[@<]")


def notice(incident: Incident) -> tuple[str, str]:
    """Give a title and a body. Names come from logs, so none is left as a link or a mention."""
    lines = [
        captions.clipped(incident.reason, 1_000),
        f"From {captions.moment(incident.start)} to {captions.moment(incident.end)} UTC.",
        f"Score {incident.score:.1f}. {captions.history(incident)}".rstrip(),
    ]
    return _inert(f"oddflow: {captions.headline(incident)}"), _inert("\n".join(lines))


def _inert(text: str) -> str:
    """
    >>> _inert("10.0.0.1 sent 3.1 kB to https://evil.example <!here> @all")
    '10.0.0.1 sent 3.1 kB to https[:]//evil[.]example [<]!here> [@]all'
    """
    return _ACTIVE.sub(r"[\g<0>]", text)
