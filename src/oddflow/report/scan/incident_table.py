"""Incidents as a table for people, or as rows for a spreadsheet."""

import textwrap
from collections.abc import Sequence

import polars as pl

from oddflow.detection.results import Incident
from oddflow.report.scan import captions
from oddflow.report.scan.community_id import community_id
from oddflow.report.scan.ecs import iso_time
from oddflow.units import count_text, duration_text

_HEADINGS = (
    "#", "Severity", "Score", "Kind", "Source", "Destination", "Flows",
    "Start (UTC)", "Lasted", "ID",
)  # fmt: skip
_NUMERIC = ("#", "Score", "Flows", "Lasted")
# What leaves the row first on a narrow terminal, to be worded under the reason.
_SPARE = ("ID", "Lasted", "Start (UTC)", "Flows", "Score", "Destination", "Source")
SEVERITY_STYLES = {"critical": "1;31", "high": "31", "medium": "33", "low": "36", "info": "2"}
_BOLD, _DIM = "1", "2"

_CSV_COLUMNS = (
    "rank", "id", "severity", "score", "kind", "technique", "start", "end", "direction", "src_ip",
    "dst_ip", "dst_port", "protocol", "service", "source_count", "destination_count", "port_count",
    "flow_count", "src_bytes", "dst_bytes", "reason", "neighbors", "flow_ids", "community_id",
    "src_name", "dst_name", "history", "since",
)  # fmt: skip

_Cells = dict[str, str]


def incident_table(
    incidents: Sequence[Incident],
    *,
    width: int | None = None,
    color: bool = False,
    header: bool = True,
    first_rank: int = 1,
) -> str:
    """Lay incidents out for a terminal of `width` columns or, with None, one a line for a pipe."""
    if not incidents:
        return ""
    rows = [_cells(rank, incident) for rank, incident in enumerate(incidents, first_rank)]
    widths = {name: max(len(name), *(len(row[name]) for row in rows)) for name in _HEADINGS}
    headings = dict(zip(_HEADINGS, _HEADINGS, strict=True))
    pairs = zip(rows, incidents, strict=True)
    if width is None:
        lines = [f"{_line(row, widths)}  {_reason(incident)}\n" for row, incident in pairs]
        return f"{_line(headings, widths)}  Reason\n" * header + "".join(lines)
    for name in _SPARE:
        if len(_line(headings, widths)) > width:
            del widths[name]
    entries = [_entry(row, incident, widths, width, color) for row, incident in pairs]
    top = styled(_line(headings, widths).rstrip(), _DIM, color) + "\n"
    return top * header + "".join(entries)


def incident_frame(incidents: Sequence[Incident]) -> pl.DataFrame:
    """Give one flat row an incident."""
    rows = [_flat(rank, incident) for rank, incident in enumerate(incidents, 1)]
    return pl.DataFrame(rows, schema=_CSV_COLUMNS, orient="row", infer_schema_length=None)


def _flat(rank: int, incident: Incident) -> list[object]:
    worded = {
        "rank": rank,
        "technique": incident.technique and incident.technique.id,
        "start": iso_time(incident.start),
        "end": iso_time(incident.end),
        "neighbors": " | ".join(map(captions.conversation, incident.neighbors)),
        "flow_ids": " ".join(incident.flow_ids),
        "community_id": community_id(incident.flows[0]) if incident.flows else None,
        "history": incident.history and incident.history.state,
        "since": incident.history and iso_time(incident.history.since),
    }
    return [worded[name] if name in worded else getattr(incident, name) for name in _CSV_COLUMNS]


def _cells(rank: int, incident: Incident) -> _Cells:
    values = (
        str(rank),
        incident.severity,
        f"{incident.score:.1f}",
        incident.kind,
        captions.source(incident),
        captions.destination(incident),
        f"{incident.flow_count:,}",
        captions.moment(incident.start),
        duration_text((incident.end - incident.start).total_seconds()),
        incident.id,
    )
    return dict(zip(_HEADINGS, values, strict=True))


def _line(row: _Cells, widths: dict[str, int], *, color: bool = False) -> str:
    styles = {"Severity": SEVERITY_STYLES.get(row["Severity"]), "Kind": _BOLD, "ID": _DIM}
    padded = {
        name: row[name].rjust(width) if name in _NUMERIC else row[name].ljust(width)
        for name, width in widths.items()
    }
    return "  ".join(styled(text, styles.get(name), color) for name, text in padded.items())


def _entry(row: _Cells, incident: Incident, widths: dict[str, int], width: int, color: bool) -> str:
    """Give the row, then the reason, then whatever had no room and the nearest neighbour."""
    indent = " " * (widths["#"] + 2)
    extras = [text for name, text in _in_words(row, incident).items() if name not in widths]
    nearest = [f"nearest normal: {captions.conversation(each)}" for each in incident.neighbors[:1]]

    def wrapped(text: str) -> list[str]:
        room = max(20, width - len(indent))
        return [indent + line for line in textwrap.wrap(text, room, break_on_hyphens=False)]

    asides = [line for text in (", ".join(extras), *nearest) for line in wrapped(text)]
    lines = [_line(row, widths, color=color).rstrip(), *wrapped(_reason(incident))]
    return "\n".join([*lines, *(styled(line, _DIM, color) for line in asides)]) + "\n\n"


def _in_words(row: _Cells, incident: Incident) -> _Cells:
    return {
        "Source": f"from {row['Source']}",
        "Destination": f"to {row['Destination']}",
        "Score": f"score {row['Score']}",
        "Flows": count_text(incident.flow_count, "flow"),
        "Start (UTC)": f"{row['Start (UTC)']} UTC",
        "Lasted": f"lasted {row['Lasted']}",
        "ID": f"id {row['ID']}",
    }


def _reason(incident: Incident) -> str:
    return f"{captions.clipped(incident.reason, 1_000)} {captions.history(incident)}".rstrip()


def styled(text: str, style: str | None, color: bool) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if color and style else text
