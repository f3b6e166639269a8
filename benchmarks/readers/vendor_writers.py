"""Write the same flows as each cloud, firewall and collector would."""

import json
from collections.abc import Callable
from typing import Any

import polars as pl

from benchmarks.readers.log_writers import (
    DURATION,
    END,
    NUMBER,
    START,
    aws,
    frames,
    letters,
    one_way,
    payload,
    suricata,
)

_ISO = "%Y-%m-%dT%H:%M:%S%.3fZ"
_STATE, _PROTOCOL = pl.col("state"), pl.col("protocol")
_ID = pl.int_range(1, pl.len() + 1)
_IS_ICMP = _PROTOCOL == "icmp"
_ICMP = {
    "icmp_type": pl.when(_IS_ICMP).then("src_port").otherwise(0),
    "icmp_code": pl.lit(0),
}


def _lines(flows: pl.DataFrame, pattern: str, *cells: pl.Expr | str) -> str:
    """Fill each {} of a pattern, for each flow."""
    return flows.select(pl.format(pattern + "\n", *cells).str.join("")).item()


def _behind_syslog(text: str, program: str) -> str:
    return "".join(f"<134>Jan 15 10:00:00 edge {program}{line}\n" for line in text.splitlines())


def _azure(rows: pl.Series, record: Callable[[list[str]], dict[str, Any]]) -> str:
    records = [record(part["row"].to_list()) for part in rows.to_frame("row").iter_slices(500)]
    return json.dumps({"records": records})


def _azure_tuples(flows: pl.DataFrame, unit: str, protocol: pl.Expr, state: str) -> pl.Series:
    """Give a row that begins each flow, and one that ends it. `state` has a {} for B or E."""
    ends = "{},{},{},{},{},{},O,"
    cells = "src_ip", "dst_ip", "src_port", "dst_port", protocol
    counts = "src_packets", frames("src"), "dst_packets", frames("dst")
    begins = pl.format(ends + state.format("B") + ",,,,", START.dt.epoch(unit), *cells)
    totals = pl.format(
        ends + state.format("E") + ",{},{},{},{}", END.dt.epoch(unit), *cells, *counts
    )
    return pl.concat([flows.select(row=begins), flows.select(row=totals)])["row"].sort()


def azure_vnet(flows: pl.DataFrame) -> str:
    def record(rows: list[str]) -> dict[str, Any]:
        groups = [{"aclID": "a", "flowGroups": [{"rule": "r", "flowTuples": rows}]}]
        head = {"macAddress": "000D3A000001", "category": "FlowLogFlowEvent"}
        return head | {"flowRecords": {"flows": groups}}

    return _azure(_azure_tuples(flows, "ms", NUMBER, "{},NX"), record)


def azure_nsg(flows: pl.DataFrame) -> str:
    def record(rows: list[str]) -> dict[str, Any]:
        rules = [{"rule": "r", "flows": [{"mac": "000D3A000001", "flowTuples": rows}]}]
        return {"category": "NetworkSecurityGroupFlowEvent", "properties": {"flows": rules}}

    letter = _PROTOCOL.str.head(1).str.to_uppercase()
    return _azure(_azure_tuples(flows.filter(~_IS_ICMP), "s", letter, "A,{}"), record)


def gcp(flows: pl.DataFrame) -> str:
    headers = pl.when(_PROTOCOL == "tcp").then(40).when(_IS_ICMP).then(20).otherwise(28)
    connection = pl.struct(
        src_ip="src_ip",
        dest_ip="dst_ip",
        src_port="src_port",
        dest_port="dst_port",
        protocol=NUMBER,
    )
    details = pl.struct(
        connection=connection,
        reporter=pl.lit("SRC"),
        bytes_sent=(pl.col("bytes") - headers * pl.col("packets")).clip(0).cast(pl.String),
        packets_sent=pl.col("packets").cast(pl.String),
        start_time=START.dt.strftime(_ISO),
        end_time=pl.col("end").dt.strftime(_ISO),
    )
    return one_way(flows).select(insertId=_ID.cast(pl.String), jsonPayload=details).write_ndjson()


def aws_gateway(flows: pl.DataFrame) -> str:
    head = "6 TransitGateway 123456789012 tgw-0a1b tgw-attach-0a1b " + "- " * 11
    pattern = head + "{} " * 9 + "OK IPv4 0 0 0 0 {} eu-west-1 ingress - -"
    ends = "src_ip", "dst_ip", "src_port", "dst_port", NUMBER, "packets", "bytes"
    times = START.dt.epoch("s"), pl.col("end").dt.epoch("s")
    # AWS shows an ACK only beside a SYN.
    return _lines(one_way(flows), pattern, *ends, *times, pl.col("flags") & 0b10111)


def cloudwatch_json(flows: pl.DataFrame) -> str:
    rows = pl.Series(aws(flows).splitlines()[1:]).to_frame("message")
    batches = rows.select(id=_ID.cast(pl.String), timestamp=0, message="message").iter_slices(500)
    head = '{"messageType":"DATA_MESSAGE","subscriptionFilters":["all"],"logEvents":'
    return "".join(head + batch.write_json() + "}" for batch in batches)


def cloudwatch_csv(flows: pl.DataFrame) -> str:
    return "timestamp,message\n" + "".join(f"0,{row}\n" for row in aws(flows).splitlines()[1:])


def ocsf(flows: pl.DataFrame) -> str:
    return flows.select(
        class_uid=4001,
        time=END.dt.epoch("ms"),
        start_time=START.dt.epoch("ms"),
        duration=(DURATION * 1000).round().cast(pl.Int64),
        src_endpoint=pl.struct(ip="src_ip", port="src_port"),
        dst_endpoint=pl.struct(ip="dst_ip", port="dst_port"),
        connection_info=pl.struct(protocol_name="protocol", direction_id=0),
        app_name="service",
        traffic=pl.struct(
            packets_out="src_packets",
            packets_in="dst_packets",
            bytes_out="src_bytes",
            bytes_in="dst_bytes",
        ),
    ).write_ndjson()


def _palo_alto(flows: pl.DataFrame) -> pl.DataFrame:
    reasons = {"SF": "tcp-fin", "RSTO": "tcp-rst-from-client", "RSTR": "tcp-rst-from-server"}
    reason = _STATE.replace_strict(reasons, default="aged-out")
    return flows.select(
        LogType=pl.lit("TRAFFIC"),
        SourceAddress="src_ip",
        DestinationAddress="dst_ip",
        Application=pl.col("service").replace("http", "web-browsing").fill_null("incomplete"),
        SessionID=_ID,
        SourcePort="src_port",
        DestinationPort="dst_port",
        Protocol="protocol",
        BytesSent=frames("src"),
        BytesReceived=frames("dst"),
        SessionStartTime=START,
        SessionDuration=DURATION.cast(pl.Int64),
        PacketsSent="src_packets",
        PacketsReceived="dst_packets",
        SessionEndReason=pl.when(_PROTOCOL == "tcp").then(reason).otherwise(pl.lit("aged-out")),
    )


def _palo_alto_lines(flows: pl.DataFrame, pattern: str, time_format: str) -> str:
    sessions = _palo_alto(flows).with_columns(pl.col("SessionStartTime").dt.strftime(time_format))
    return _lines(sessions, pattern, *sessions.columns)


def palo_alto_syslog(flows: pl.DataFrame) -> str:
    pattern = (
        "1,2024/01/15 10:00:00,0001,{},end,1,2024/01/15 10:00:00,{},{},,,out,,,{},vsys1,trust,"
        "untrust,e1,e2,fwd,2024/01/15 10:00:00,{},1,{},{},0,0,0x4019,{},allow,0,{},{},0,{},{},any,"
        '0,1,0x0,x,y,0,{},{},{},0,0,0,0,,edge,from-policy,,,0,,0,,N/A,"pervasive,tunnels",no'
    )
    return _behind_syslog(_palo_alto_lines(flows, pattern, "%Y/%m/%d %H:%M:%S"), "")


def palo_alto_json(flows: pl.DataFrame) -> str:
    return (
        _palo_alto(flows).with_columns(pl.col("SessionStartTime").dt.strftime(_ISO)).write_ndjson()
    )


def palo_alto_cef(flows: pl.DataFrame) -> str:
    pattern = (
        "CEF:0|Palo Alto Networks|LF|2.0|{}|end|3|dtz=UTC src={} dst={} cs1=Let out cs1Label=Rule "
        "suser= app={} cn1={} cn1Label=SessionID spt={} dpt={} proto={} act=allow out={} in={} "
        "PanOSSessionStartTime={} cn3={} cn3Label=SessionDuration PanOSPacketsSent={} "
        "PanOSPacketsReceived={} reason={} dvchost=edge cat=from-policy PanOSTunnel=N/A"
    )
    return _palo_alto_lines(flows, pattern, "%b %d %Y %H:%M:%S")


def fortigate(flows: pl.DataFrame) -> str:
    pattern = (
        'date=2024-01-15 time=10:00:00 devname="edge" devid="FG1" eventtime={} tz="+0000" '
        'logid="0000000013" type="traffic" subtype="forward" level="notice" vd="root" srcip={} '
        'srcport={} srcintf="lan" dstip={} dstport={} dstintf="wan" dstcountry="United States" '
        'sessionid={} proto={} action="{}" policyid=1 service="ALL" trandisp="noop" duration={} '
        'sentbyte={} rcvdbyte={} sentpkt={} rcvdpkt={} appcat="unscanned"'
    )
    actions = {"SF": "close", "RSTO": "client-rst", "RSTR": "server-rst", "REJ": "server-rst"}
    action = _STATE.replace_strict(actions, default="timeout")
    seconds = DURATION.cast(pl.Int64)
    return _lines(
        flows, pattern, (START.dt.epoch("us") + seconds * 10**6) * 1000, "src_ip", "src_port",
        "dst_ip", "dst_port", _ID, NUMBER, action, seconds, "src_bytes", "dst_bytes",
        "src_packets", "dst_packets",
    )  # fmt: skip


def filterlog(flows: pl.DataFrame) -> str:
    pattern = (
        "<134>1 {} edge filterlog 11 - - 5,,,1000000103,em0,match,pass,in,4,0x0,,64,1,0,DF,{},{},"
        "60,{},{},{},{},0,S,1,,64240,,mss"
    )
    cells = START.dt.strftime(_ISO), NUMBER, "protocol", "src_ip", "dst_ip", "src_port", "dst_port"
    return _lines(flows.filter(~_IS_ICMP), pattern, *cells)


def sysmon(flows: pl.DataFrame) -> str:
    return flows.select(
        EventID=3,
        Hostname=pl.lit("desk"),
        UtcTime=START.dt.strftime("%Y-%m-%d %H:%M:%S%.3f"),
        Image=pl.lit("C:\\Windows\\System32\\svchost.exe"),
        Protocol="protocol",
        Initiated=pl.lit("true"),
        SourceIp="src_ip",
        SourcePort=pl.col("src_port").cast(pl.String),
        DestinationIp="dst_ip",
        DestinationPort=pl.col("dst_port").cast(pl.String),
    ).write_ndjson()


def nfdump_json(flows: pl.DataFrame) -> str:
    stamp = _ISO.removesuffix("Z")
    rows = one_way(flows).select(
        type=pl.lit("FLOW"), export_sysid=1, first=START.dt.strftime(stamp),
        last=pl.col("end").dt.strftime(stamp), in_packets="packets", in_bytes="bytes", proto=NUMBER,
        tcp_flags=letters(pl.col("flags"), "CEUAPRSF", "."), src_port="src_port",
        dst_port="dst_port", src4_addr="src_ip", dst4_addr="dst_ip", **_ICMP,
    )  # fmt: skip
    return rows.write_json().replace(',"', ',\n\t"').replace("},{", "\n},\n{\n\t")


def pmacct(flows: pl.DataFrame) -> str:
    stamp = "%Y-%m-%d %H:%M:%S%.6f"
    return one_way(flows).select(
        event_type=pl.lit("purge"), ip_src="src_ip", ip_dst="dst_ip", port_src="src_port",
        port_dst="dst_port", tcp_flags=pl.col("flags").cast(pl.String), ip_proto="protocol",
        timestamp_start=START.dt.strftime(stamp), timestamp_end=pl.col("end").dt.strftime(stamp),
        packets="packets", bytes="bytes", **_ICMP,
    ).write_ndjson()  # fmt: skip


def goflow2(flows: pl.DataFrame) -> str:
    end = pl.col("end").dt.epoch("ns")
    return one_way(flows).select(
        type=pl.lit("IPFIX"), time_received_ns=end, sampling_rate=0,
        sampler_address=pl.lit("10.0.0.1"), time_flow_start_ns=START.dt.epoch("ns"),
        time_flow_end_ns=end, bytes="bytes", packets="packets", src_addr="src_ip",
        dst_addr="dst_ip", proto=_PROTOCOL.str.to_uppercase(), src_port="src_port",
        dst_port="dst_port", tcp_flags="flags", **_ICMP,
    ).write_ndjson()  # fmt: skip


def silk(flows: pl.DataFrame) -> str:
    """As `rwcut` prints by default, with bars and padding."""
    stamp = "%Y/%m/%dT%H:%M:%S%.3f"
    rows = one_way(flows).select(
        sIP="src_ip", dIP="dst_ip", sPort=pl.when(_IS_ICMP).then(0).otherwise("src_port"),
        dPort=pl.when(_IS_ICMP).then(pl.col("src_port") * 256).otherwise("dst_port"), pro=NUMBER,
        packets="packets", bytes="bytes", flags=letters(pl.col("flags"), "FSRPAUEC", " "),
        sTime=START.dt.strftime(stamp), duration="duration", eTime=pl.col("end").dt.strftime(stamp),
        sen=pl.lit("S1"),
    )  # fmt: skip
    padded = rows.select(pl.all().cast(pl.String).str.pad_start(15))
    return padded.write_csv(separator="|", line_terminator="|\n")


def suricata_netflow(flows: pl.DataFrame) -> str:
    stamp = "%Y-%m-%dT%H:%M:%S%.6f+0000"
    counts = pl.struct(
        pkts="packets",
        bytes=pl.col("bytes") + 14 * pl.col("packets"),
        start=START.dt.strftime(stamp),
        end=pl.col("end").dt.strftime(stamp),
    )
    flags = pl.col("flags").replace_strict({number: f"{number:02x}" for number in range(32)})
    return one_way(flows).select(
        timestamp=START.dt.strftime(stamp), event_type=pl.lit("netflow"), src_ip="src_ip",
        src_port="src_port", dest_ip="dst_ip", dest_port="dst_port",
        proto=_PROTOCOL.str.to_uppercase(), netflow=counts, tcp=pl.struct(tcp_flags=flags),
    ).write_ndjson()  # fmt: skip


def suricata_syslog(flows: pl.DataFrame) -> str:
    return _behind_syslog(suricata(flows), "suricata[77]: ")


def elastic(flows: pl.DataFrame) -> str:
    nanoseconds = (DURATION * 1e9).round().cast(pl.Int64)
    return flows.select(
        START.dt.strftime(_ISO).alias("@timestamp"),
        source=pl.struct(ip="src_ip", port="src_port", bytes="src_bytes", packets="src_packets"),
        destination=pl.struct(
            ip="dst_ip", port="dst_port", bytes="dst_bytes", packets="dst_packets"
        ),
        network=pl.struct(transport="protocol", protocol="service"),
        event=pl.struct(dataset=pl.lit("zeek.connection"), duration=nanoseconds),
        zeek=pl.struct(session_id="flow_id", connection=pl.struct(state="state")),
    ).write_ndjson()


def security_onion(flows: pl.DataFrame) -> str:
    client, server = (
        pl.struct(bytes=payload(side), ip_bytes=f"{side}_bytes", packets=f"{side}_packets")
        for side in ("src", "dst")
    )
    return flows.select(
        START.dt.strftime(_ISO).alias("@timestamp"),
        source=pl.struct(ip="src_ip", port="src_port"),
        destination=pl.struct(ip="dst_ip", port="dst_port"),
        client=client,
        server=server,
        network=pl.struct(transport="protocol", protocol="service"),
        event=pl.struct(dataset=pl.lit("zeek.conn"), duration=DURATION),
        connection=pl.struct(state="state"),
        log=pl.struct(id=pl.struct(uid="flow_id")),
    ).write_ndjson()


VENDOR_WRITERS: dict[str, Callable[[pl.DataFrame], str]] = {
    writer.__name__: writer
    for writer in (
        azure_vnet, azure_nsg, gcp, aws_gateway, cloudwatch_json, cloudwatch_csv, ocsf,
        palo_alto_syslog, palo_alto_json, palo_alto_cef, fortigate, filterlog, sysmon, nfdump_json,
        pmacct, goflow2, silk, suricata_netflow, suricata_syslog, elastic, security_onion,
    )
}  # fmt: skip
WITHOUT_COUNTS = "filterlog", "sysmon"
