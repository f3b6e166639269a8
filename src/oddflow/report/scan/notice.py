"""An alert as a short message for chat or mail."""

import re

from oddflow.detection.results import Incident, Story
from oddflow.report.scan import captions
from oddflow.report.scan.stories import host_text

# What a chat would turn into a link or a mention.
_ACTIVE = re.compile(r"\.(?=[^\W\d_])|:(?=//)|[@<]")


def notice(alert: Incident | Story) -> tuple[str, str]:
    """Give a title and a body. Names come from logs, so none is left as a link or a mention."""
    if isinstance(alert, Story):
        title, history = f"{alert.severity} story, {host_text(alert)}", ""
    else:
        title, history = captions.headline(alert), captions.history(alert)
    lines = [
        captions.clipped(alert.reason, 1_500),
        f"From {captions.moment(alert.start)} to {captions.moment(alert.end)} UTC.",
        f"Score {alert.score:.1f}. {history}".rstrip(),
    ]
    return _inert(f"oddflow: {title}"), _inert("\n".join(lines))


def _inert(text: str) -> str:
    """
    >>> _inert("10.0.0.1 sent 3.1 kB to https://evil.example <!here> @all")
    '10.0.0.1 sent 3.1 kB to https[:]//evil[.]example [<]!here> [@]all'
    """
    return _ACTIVE.sub(r"[\g<0>]", text)
