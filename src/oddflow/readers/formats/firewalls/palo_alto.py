"""Palo Alto's traffic and URL logs: syslog's CSV, the web export, JSON and CEF."""

import polars as pl

from oddflow.readers.formats import texts, values
from oddflow.readers.formats.base import Family, Format, Spellings, elapsed, in_utc, without_frames
from oddflow.readers.formats.cells import all_null, says
from oddflow.readers.formats.firewalls.sessions import SESSION_ID, session_state
from oddflow.readers.records import REQUEST

FAMILY = Family("Palo Alto")

# The cells of a row by their place, counting from 1, in every version.
_PLACES = {
    3: "serial", 4: "type", 5: "subtype", 7: "generate_time", 8: "source_address",
    9: "destination_address", 15: "application", 23: "session_id", 25: "source_port",
    26: "destination_port", 30: "ip_protocol", 32: "url", 33: "bytes_sent", 34: "bytes_received",
    36: "start_time", 37: "session_duration", 45: "pkts_sent", 46: "pkts_received",
    47: "session_end_reason",
}  # fmt: skip
_ROW = r'(?:[^,;\t]*[,;\t]){3}[ "]*(?i:traffic|threat)[ "]*[,;\t]'
_OTHER_LOGS = r"^[^,]*,[0-9/]{10} [0-9:]{8},[^,]*,[A-Z-]+,"
_ENDINGS = {"tcp-fin": "SF", "tcp-rst-from-client": "RSTO", "tcp-rst-from-server": "RSTR"}
_SERVICES = {
    "web-browsing": "http", "dns-base": "dns", "ms-rdp": "rdp", "ntp-base": "ntp", "ping": None,
    "incomplete": None, "insufficient-data": None, "not-applicable": None, "non-syn-tcp": None,
    "unknown-tcp": None, "unknown-udp": None, "unknown-p2p": None, "undecided": None,
}  # fmt: skip
_SIGNATURE = "session_end_reason", "Threat/Content Type", "Elapsed Time (sec)", "SessionStartTime"
_VALUE_TYPES = {
    "flow_id": SESSION_ID,
    "service": values.words(None, lambda app: _SERVICES.get(app.lower(), app.lower()), pl.String()),
    "ending": values.words(None, lambda reason: _ENDINGS.get(reason.lower()), pl.String()),
    "log": values.LOWER,
}
_CONNECTION: dict[str, Spellings] = {
    "flow_id": "SessionID",
    "src_ip": "SourceAddress",
    "src_port": "SourcePort",
    "dst_ip": "DestinationAddress",
    "dst_port": "DestinationPort",
    "protocol": "Protocol|IP Protocol",
}


def _finish(flows: pl.LazyFrame) -> pl.LazyFrame:
    flows = flows.with_columns(
        pl.coalesce(without_frames(size, pl.col(f"{side}_packets")), size).alias(f"{side}_bytes")
        for side in ("src", "dst")
        for size in [pl.col(f"{side}_bytes")]
    )
    return flows.with_columns(state=session_state())


def _finish_cef(flows: pl.LazyFrame) -> pl.LazyFrame:
    # The cloud service gives the session's start, and counts what the client sent as "out".
    # A firewall gives the time of logging, and counts it as "in".
    from_cloud = pl.col("has_start")
    return _finish(
        flows.with_columns(
            start=pl.when(from_cloud).then("start").otherwise(pl.col("start") - elapsed()),
            src_bytes=pl.when(from_cloud).then("dst_bytes").otherwise("src_bytes"),
            dst_bytes=pl.when(from_cloud).then("src_bytes").otherwise("dst_bytes"),
        )
    )


def _prepare_cef(cells: pl.DataFrame) -> pl.DataFrame:
    return (
        in_utc(cells) if (cells["zone"].cast(pl.String) == "UTC").all(ignore_nulls=False) else cells
    )


TRAFFIC = Format(
    name="Palo Alto",
    family=FAMILY,
    signature_columns=_SIGNATURE,
    columns=_CONNECTION
    | {
        "start": "SessionStartTime|Start Time",
        "duration": "SessionDuration|Elapsed Time (sec)",
        "service": "Application",
        "src_packets": "PacketsSent|pkts_sent",
        "dst_packets": "PacketsReceived|pkts_received",
        "src_bytes": "BytesSent",
        "dst_bytes": "BytesReceived",
        "ending": "SessionEndReason",
        "observer": "DeviceSN|Serial #",
        "log": "LogType|Type",
    },
    value_types=_VALUE_TYPES,
    other_rows=~says("log", "traffic"),
    other_lines=_OTHER_LOGS.replace("[A-Z-]+", "(?:[A-SU-Z][A-Z-]+|THREAT|TUNNEL)"),
    headless=((_ROW, " ".join(_PLACES.get(place, "-") for place in range(1, 48))),),
    fewest_cells=37,
    finish=_finish,
)

URLS = Format(
    name=TRAFFIC.name,
    record_type=REQUEST,
    family=FAMILY,
    signature_columns=("URL", "URL/Filename"),
    columns=_CONNECTION
    | {
        "start": "TimeGenerated|Generate Time",
        "host": "URL|URL/Filename",
        "path": "URL|URL/Filename",
        "log": "Subtype|Threat/Content Type",
    },
    value_types={**_VALUE_TYPES, "host": texts.HOST_OF_URL},
    other_rows=~says("log", "url") | all_null("host"),
)

CEF_TRAFFIC = Format(
    name="Palo Alto CEF",
    syntaxes=("CEF",),
    signature_columns=("PanOSSessionStartTime", "PanOSPacketsSent", "cn3"),
    columns={
        "start": ("PanOSSessionStartTime", "start", "rt"),
        "has_start": "PanOSSessionStartTime",
        "zone": "dtz",
        "duration": "cn3",
        "flow_id": "cn1",
        "src_ip": "src",
        "src_port": "spt",
        "dst_ip": "dst",
        "dst_port": "dpt",
        "protocol": "proto",
        "service": "app",
        "src_packets": "PanOSPacketsSent",
        "dst_packets": "PanOSPacketsReceived",
        "src_bytes": "in",
        "dst_bytes": "out",
        "ending": "reason",
        "observer": "deviceExternalId",
    },
    value_types={**_VALUE_TYPES, "has_start": texts.PRESENT, "zone": values.LOWER},
    prepare=_prepare_cef,
    other_rows=all_null("src_bytes", "dst_bytes"),  # Threats and system events have no counts.
    finish=_finish_cef,
)
