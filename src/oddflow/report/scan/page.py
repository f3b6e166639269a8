"""The report of a scan: one HTML file that an analyst can forward."""

from collections.abc import Sequence
from typing import Any

from oddflow import units
from oddflow.detection.results import Incident, ScanResult
from oddflow.detection.space.kinds import KINDS
from oddflow.report.page import render_page
from oddflow.report.scan import captions, plots
from oddflow.report.scan.community_id import community_id
from oddflow.report.scan.prose import prose_parts
from oddflow.report.scan.scatter import Scatter
from oddflow.report.scan.sentences import match_text
from oddflow.report.scan.wireshark import wireshark_filter

SIZE_LIMIT = 4_800_000  # Bytes. Under 5 MB, however a megabyte is counted.

MOST_IN_FULL, MOST_LISTED, MOST_STORIES = 200, 2_000, 20

TEMPLATE_HELPERS: dict[str, Any] = {
    "KINDS": KINDS,
    "labels": captions,
    "plots": plots,
    "units": units,
    "community_id": community_id,
    "match_text": match_text,
    "prose_parts": prose_parts,
    "scatter_of": Scatter.of,
    "wireshark_filter": wireshark_filter,
    "zip": zip,
}
"""What the macros in ``templates/scan`` call, besides `pivot_url`."""


def scan_page(result: ScanResult, *, demo: bool = False) -> str:
    """Give the page. If it would pass `SIZE_LIMIT`, it lists fewer incidents and says so."""
    in_full, listed = MOST_IN_FULL, MOST_LISTED
    while len((page := _render(result, in_full, listed, demo)).encode()) > SIZE_LIMIT and listed:
        in_full, listed = in_full // 2, listed // 2
    return page


def _render(result: ScanResult, in_full: int, listed: int, demo: bool) -> str:
    incidents = result.incidents[:listed]
    return render_page(
        "scan/report.html",
        title="Scan of a synthetic office network" if demo else "Network scan report",
        scripts=("scan/common.js", "scan/report.js"),
        result=result,
        incidents=incidents,
        stories=result.stories[:MOST_STORIES],
        by_id={incident.id: incident for incident in incidents},
        in_full=in_full,
        demo=demo,
        hosts=_host_menu(incidents),
        kinds=sorted({incident.kind for incident in incidents}),
        hosts_of=_hosts,
        ports_of=_ports,
        pivot_url=None,
        **TEMPLATE_HELPERS,
    )


def _hosts(incident: Incident) -> list[str]:
    """List the addresses of an incident and of its sample flows."""
    ends = [incident.src_ip, incident.dst_ip]
    ends += (end for flow in incident.flows for end in (flow.src_ip, flow.dst_ip))
    return [captions.clipped(end) for end in dict.fromkeys(ends) if end]


def _ports(incident: Incident) -> list[str]:
    """List the same ends' ports, as in 25/tcp. ICMP has types and codes in their place."""
    ports = [(incident.dst_port, incident.protocol)]
    ports += ((port, f.protocol) for f in incident.flows for port in (f.dst_port, f.src_port))
    return [
        f"{port}/{captions.clipped(protocol or '', 12)}"
        for port, protocol in dict.fromkeys(ports)
        if port is not None and protocol != "icmp"
    ]


def _host_menu(incidents: Sequence[Incident]) -> dict[str, str]:
    """Give each address in numerical order, with the host's name where that is known."""
    hosts = {host for incident in incidents for host in _hosts(incident)}
    names = {each.src_ip: f" ({each.src_name})" for each in incidents if each.src_name}
    ordered = sorted(hosts, key=lambda host: [part.zfill(3) for part in host.split(".")])
    return {host: host + names.get(host, "") for host in ordered}
