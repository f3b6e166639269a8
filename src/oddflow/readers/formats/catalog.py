"""Every format that is read. Of two that fit a header equally well, the earlier is taken."""

from oddflow.readers.formats.clouds import azure, cloudwatch
from oddflow.readers.formats.clouds.aws import AWS
from oddflow.readers.formats.clouds.gcp import GCP
from oddflow.readers.formats.clouds.route53 import ROUTE_53
from oddflow.readers.formats.firewalls import fortigate, palo_alto
from oddflow.readers.formats.firewalls.filterlog import FILTERLOG
from oddflow.readers.formats.netflow.collectors import COLLECTORS
from oddflow.readers.formats.netflow.nfdump import NFDUMP
from oddflow.readers.formats.schemas import ecs, ocsf
from oddflow.readers.formats.schemas.generic import GENERIC
from oddflow.readers.formats.sensors import suricata_events, zeek_side_logs
from oddflow.readers.formats.sensors.argus import ARGUS
from oddflow.readers.formats.sensors.cicflowmeter import CICFLOWMETER
from oddflow.readers.formats.sensors.suricata import NETFLOW, SURICATA
from oddflow.readers.formats.sensors.sysmon import SYSMON
from oddflow.readers.formats.sensors.zeek import ZEEK, ZEEK_CUT_DOWN, ZEEK_PAYLOAD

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
