"""Every format that is read. Of two that fit a header equally well, the earlier is taken."""

from oddflow.readers.formats import (
    azure,
    cloudwatch,
    ecs,
    fortigate,
    ocsf,
    palo_alto,
    suricata_events,
    zeek_side_logs,
)
from oddflow.readers.formats.argus import ARGUS
from oddflow.readers.formats.aws import AWS
from oddflow.readers.formats.cicflowmeter import CICFLOWMETER
from oddflow.readers.formats.collectors import COLLECTORS
from oddflow.readers.formats.filterlog import FILTERLOG
from oddflow.readers.formats.gcp import GCP
from oddflow.readers.formats.generic import GENERIC
from oddflow.readers.formats.nfdump import NFDUMP
from oddflow.readers.formats.route53 import ROUTE_53
from oddflow.readers.formats.suricata import NETFLOW, SURICATA
from oddflow.readers.formats.sysmon import SYSMON
from oddflow.readers.formats.zeek import ZEEK, ZEEK_CUT_DOWN, ZEEK_PAYLOAD

FORMATS = (
    ZEEK,
    ZEEK_PAYLOAD,
    ZEEK_CUT_DOWN,
    *zeek_side_logs.SIDE_LOGS,
    SURICATA,
    NETFLOW,
    *suricata_events.EVENTS,
    NFDUMP,
    ARGUS,
    AWS,
    ROUTE_53,
    CICFLOWMETER,
    *COLLECTORS,
    azure.AZURE,
    GCP,
    ocsf.NETWORK_ACTIVITY,
    ocsf.DNS_ACTIVITY,
    palo_alto.TRAFFIC,
    palo_alto.URLS,
    palo_alto.CEF_TRAFFIC,
    *fortigate.LOGS,
    FILTERLOG,
    SYSMON,
    *ecs.DOCUMENTS,
    GENERIC,
)

ENVELOPES = azure.TUPLES, cloudwatch.JSON_EVENTS, cloudwatch.CSV_EVENTS

FAMILIES = {each.family.name: each.family for each in FORMATS if each.family}
