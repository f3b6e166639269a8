"""The query logs of Amazon's Route 53 Resolver."""

from oddflow.readers.formats import texts
from oddflow.readers.formats.base import Format
from oddflow.readers.records import LOOKUP

ROUTE_53 = Format(
    name="Route 53 Resolver",
    record_type=LOOKUP,
    signature_columns=("query_timestamp",),
    columns={
        "start": "query_timestamp",
        "src_ip": "srcaddr",
        "src_port": "srcport",
        "protocol": "transport",
        "query": "query_name",
        "query_type": "query_type",
        "rcode": "rcode",
        "answers": "answers",
    },
    value_types={"answers": texts.values_of("(?i:rdata|address)")},
)
