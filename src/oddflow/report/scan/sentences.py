"""Incidents in sentences that stand alone, for alerts and tickets."""

import re

from oddflow.detection.results import Incident, Match
from oddflow.net.addresses import PRIVATE
from oddflow.report.scan import captions
from oddflow.units import count_text

_FIELDS = {
    "destination": "a connection to", "server": "a connection to", "name": "a connection to",
    "source": "a connection from", "look-up": "a look-up of", "answer": "the DNS answer",
    "request": "a request for", "fingerprint": "the client fingerprint",
    "certificate": "the certificate", "server name": "a TLS handshake with",
}  # fmt: skip


def headline(incident: Incident) -> str:
    """Say who did what to whom, as in "beacon from 10.0.0.1 (pc-7) to evil.example:443/tcp"."""
    destination = captions.destination(incident)
    if incident.dst_ip and incident.dst_name:  # The caption has only one of them.
        other = incident.dst_name if incident.dst_ip in destination else incident.dst_ip
        # A remote name at a local address is reached through a proxy, and look-ups by a resolver.
        is_relayed = other == incident.dst_ip and (
            incident.dst_port == 53 or re.match(PRIVATE, other)
        )
        destination += f" ({'through ' * bool(is_relayed)}{captions.clipped(other)})"
    return f"{incident.kind} from {captions.source(incident)} to {destination}"


def message(incident: Incident) -> str:
    """Tell all that a person needs who sees only this, as in a chat or a mail."""
    return (
        f"{headline(incident)}, {incident.severity}, "
        f"{count_text(incident.flow_count, 'flow')} from {captions.moment(incident.start)} UTC: "
        f"{captions.clipped(incident.reason, 2_000)}"
    )


def match_text(match: Match) -> str:
    """Say what is listed, where, and how it was seen."""
    label = f" ({match.label})" if match.label else ""
    seen = f"{_FIELDS[match.field]} {match.seen} at {captions.moment(match.first)} UTC"
    outcome = "answered" if match.answered else "no answer from the server"
    doubt = " The logs do not show which page was asked for." * match.host_only
    return (
        f"{match.indicator} is in {match.list}{label}. Seen as {seen}: "
        f"{count_text(match.count, 'record')}, {outcome}.{doubt}"
    )
