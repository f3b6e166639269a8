"""The Elastic Common Schema, as Filebeat, Elastic Agent and Security Onion export it.

One export may hold several documents about one connection. Only one of them is its flow.
"""

import polars as pl

from oddflow.net.states import connection_state
from oddflow.readers import records as types
from oddflow.readers.formats import texts, values
from oddflow.readers.formats.base import Family, Format, Spellings, with_icmp_ports
from oddflow.readers.formats.cells import all_null, says
from oddflow.readers.formats.side_records import as_handshakes, as_requests

FAMILY = Family("ECS")

_CONNECTION: dict[str, Spellings] = {
    "start": ("event/start", "@timestamp"),
    "flow_id": ("zeek/session_id", "log/id/uid", "suricata/eve/flow_id", "flow/id"),
    "src_ip": "source/ip|source/address",
    "src_port": "source/port",
    "dst_ip": "destination/ip|destination/address",
    "dst_port": "destination/port",
    "protocol": "network/transport",
}
_COUNTS = "src_packets", "dst_packets", "src_bytes", "dst_bytes"
_ONE_WAY = ["netflow.log", "aws.vpcflow", "gcp.vpcflow"]


def _other_documents() -> pl.Expr:
    """Tell the documents that are about something inside a connection, or about no connection."""
    of_a_sensor = says("dataset", r"(zeek|corelight|network_traffic|suricata)\..*")
    is_its_flow = says("dataset", r".*\.(conn|connection|flow)|suricata\.eve")
    is_inside = ~all_null("query", "method", "established") & all_null(*_COUNTS)
    return (
        (of_a_sensor & ~is_its_flow)
        | ~says("event", "flow")
        | says("event_kind", "alert|signal|metric")
        | is_inside
        | all_null("src_ip", "dst_ip")
    )


def _finish(flows: pl.LazyFrame) -> pl.LazyFrame:
    # Security Onion renames Zeek's duration, in seconds, and ECS counts nanoseconds.
    seconds = pl.when("is_onion").then("elapsed").otherwise(pl.col("elapsed") / 1e9)
    unanswered = all_null("dst_packets", "dst_bytes")
    one_way = (pl.col("dataset").is_in(_ONE_WAY) & unanswered).fill_null(False)
    icmp = pl.coalesce("icmp_type", "src_port"), pl.coalesce("icmp_code", "dst_port")
    flows = flows.with_columns(
        pl.coalesce("dst_packets", pl.when(one_way).then(0)),
        pl.coalesce("dst_bytes", pl.when(one_way).then(0)),
        pl.coalesce("protocol", "protocol_number"),
        duration=pl.when(seconds.is_between(0, values.MAX_SECONDS)).then(seconds),
        one_way=one_way,
    )
    return with_icmp_ports(flows, *icmp).with_columns(pl.coalesce("state", connection_state()))


FLOWS = Format(
    name="Elastic (ECS)",
    family=FAMILY,
    signature_columns=(
        "ecs/version", "event/dataset", "event/module", "data_stream/dataset", "zeek/session_id",
        "client/ip_bytes", "dns/question/name", "http/request/method",
    ),
    columns=_CONNECTION | {
        "end": "event/end",
        "elapsed": "event/duration",
        "protocol_number": "network/iana_number",
        "service": "network/protocol|network/application",
        "src_packets": ("source/packets", "client/packets"),
        "dst_packets": ("destination/packets", "server/packets"),
        "src_bytes": ("client/ip_bytes", "source/bytes", "client/bytes"),
        "dst_bytes": ("server/ip_bytes", "destination/bytes", "server/bytes"),
        "state": ("zeek/connection/state", "connection/state"),
        "src_local": ("zeek/connection/local_orig", "connection/local/originator"),
        "dst_local": ("zeek/connection/local_resp", "connection/local/responder"),
        "icmp_type": "zeek/connection/icmp/type",
        "icmp_code": "zeek/connection/icmp/code",
        "dst_name": "destination/domain",
        "observer": "observer/name|observer/ip",
        "is_onion": ("connection/state", "client/ip_bytes"),
        "dataset": ("event/dataset", "data_stream/dataset"),
        "event": "suricata/eve/event_type",
        "event_kind": "event/kind",
        "query": "dns/question/name",
        "method": "http/request/method",
        "established": "tls/established",
    },
    value_types={
        **dict.fromkeys(("dataset", "event", "event_kind"), values.LOWER),
        "elapsed": values.NUMBER,
        "protocol_number": values.PROTOCOL,
        "is_onion": texts.PRESENT,
    },
    other_rows=_other_documents(),
    finish=_finish,
)  # fmt: skip

LOOKUPS = Format(
    name=FLOWS.name,
    record_type=types.LOOKUP,
    family=FAMILY,
    signature_columns=("dns/question/name", "dns/query/name"),
    columns=_CONNECTION
    | {
        "query": ("dns/question/name", "dns/query/name"),
        "query_type": ("dns/question/type", "dns/query/type_name"),
        "rcode": ("dns/response_code", "dns/response/code_name"),
        "answers": ("zeek/dns/answers", "dns/resolved_ip", "dns/answers/name"),
        "message": "suricata/eve/dns/type",
        "query_id": "suricata/eve/dns/id",
    },
    value_types={"message": values.LOWER, "query_id": values.PORT},
    other_rows=all_null("query") | all_null("src_ip"),
    finish=lambda records: records.with_columns(is_reply=pl.col("message") == "answer"),
)

HANDSHAKES = Format(
    name=FLOWS.name,
    record_type=types.HANDSHAKE,
    family=FAMILY,
    signature_columns=(
        "tls/established", "tls/client/server_name", "zeek/ssl/server/name", "ssl/server_name",
        "ssl/established",
    ),
    columns=_CONNECTION | {
        "server_name": ("tls/client/server_name", "zeek/ssl/server/name", "ssl/server_name"),
        "established": ("tls/established", "ssl/established"),
        "fingerprint": ("tls/client/ja4", "hash/ja4", "tls/client/ja3", "hash/ja3"),
        "ja3": ("tls/client/ja3", "hash/ja3"),
        "certificate": "zeek/ssl/cert_chain_fps",
        "subject": ("tls/server/subject", "ssl/certificate/subject"),
        "issuer": ("tls/server/issuer", "ssl/certificate/issuer"),
        "self_signed": ("zeek/ssl/validation/status", "ssl/validation_status"),
    },
    other_rows=all_null("server_name", "established") | all_null("src_ip"),
    finish=as_handshakes,
)  # fmt: skip

REQUESTS = Format(
    name=FLOWS.name,
    record_type=types.REQUEST,
    family=FAMILY,
    signature_columns=("http/request/method", "http/method"),
    columns=_CONNECTION
    | {
        "method": ("http/request/method", "http/method"),
        "host": ("url/domain", "http/virtual_host"),
        "authority": ("url/original", "http/uri"),
        "path": ("url/original", "http/uri"),
        "has_referrer": ("http/request/referrer", "http/referrer"),
        "user_agent": ("user_agent/original", "http/useragent"),
        "status": ("http/response/status_code", "http/status_code"),
        "request_bytes": ("http/request/body/bytes", "http/request/body/length"),
        "response_bytes": ("http/response/body/bytes", "http/response/body/length"),
        "mime_type": ("zeek/http/resp_mime_types", "http/response/mime_type"),
    },
    other_rows=all_null("method") | all_null("src_ip"),
    finish=as_requests,
)

DOCUMENTS = (FLOWS, LOOKUPS, HANDSHAKES, REQUESTS)
