"""The report of a scan: one HTML file that an analyst can forward."""

from oddflow import units
from oddflow.detection.results import ScanResult
from oddflow.report.page import render_page
from oddflow.report.scan import captions, plots
from oddflow.report.scan.community_id import community_id
from oddflow.report.scan.ecs import related_addresses
from oddflow.report.scan.wireshark import wireshark_filter

SIZE_LIMIT = 4_800_000  # Bytes. Under 5 MB, however a megabyte is counted.

_MOST_IN_FULL, _MOST_LISTED = 200, 2_000

_NEXT_STEPS = {
    "port-scan": "Ask whether the source is an approved scanner, and see which ports answered.",
    "sweep": "See which hosts answered, and what the source did with them next.",
    "probing": "Any public address gets this. Check that only services you meant to expose reply.",
    "beacon": "Look the destination up in your DNS and TLS logs, and find the process behind it.",
    "dead-channel": "Find the process that keeps calling: old settings, or orphaned malware.",
    "long-connection": "Find the process that holds it open, and who runs the other end.",
    "password-guessing": "Search the server's login records for a success from this source.",
    "password-spraying": "Search the targets' login records for a success from this source.",
    "flood": "Check that the target is still serving, and whether the source is one of yours.",
    "upload": "Find out who runs the destination, and whether a backup or a person explains it.",
}


def scan_page(result: ScanResult, *, demo: bool = False) -> str:
    """Give the page. If it would pass `SIZE_LIMIT`, it lists fewer incidents and says so."""
    in_full, listed = _MOST_IN_FULL, _MOST_LISTED
    while len((page := _render(result, in_full, listed, demo)).encode()) > SIZE_LIMIT and listed:
        in_full, listed = in_full // 2, listed // 2
    return page


def _render(result: ScanResult, in_full: int, listed: int, demo: bool) -> str:
    incidents = result.incidents[:listed]
    hosts = {host for each in incidents for host in (each.src_ip, each.dst_ip) if host}
    return render_page(
        "scan.html",
        title="Scan of a synthetic office network" if demo else "Network scan report",
        script="scan.js",
        result=result,
        incidents=incidents,
        in_full=in_full,
        demo=demo,
        hosts=sorted(hosts, key=lambda host: [part.zfill(3) for part in host.split(".")]),
        kinds=sorted({incident.kind for incident in incidents}),
        next_steps=_NEXT_STEPS,
        labels=captions,
        plots=plots,
        units=units,
        community_id=community_id,
        related_addresses=related_addresses,
        wireshark_filter=wireshark_filter,
    )
