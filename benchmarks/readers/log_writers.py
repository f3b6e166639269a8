"""Write the same flows as each sensor would, for the benchmarks and tests of the readers."""

from collections.abc import Callable

import numpy as np
import polars as pl

from oddflow.readers.schema import FLOW_SCHEMA, TIME

# The TCP flags that the client and the server have sent in each of Zeek's states.
_FLAGS = {
    "SF": (27, 27), "S0": (2, 0), "REJ": (2, 20), "S1": (26, 26), "S2": (27, 26), "S3": (26, 27),
    "RSTO": (30, 26), "RSTR": (26, 30), "RSTOS0": (6, 0), "SH": (3, 0), "OTH": (24, 16),
    "RSTRH": (0, 22), "SHR": (0, 19),
}  # fmt: skip
_NUMBERS = {"icmp": 1, "tcp": 6, "udp": 17}

START, DURATION = pl.col("start"), pl.col("duration").fill_null(0)
END = START + pl.duration(microseconds=(DURATION * 1e6).round().cast(pl.Int64))
NUMBER = pl.col("protocol").replace_strict(_NUMBERS, default=0)
_ENDS = "src_ip", "src_port", "dst_ip", "dst_port"


def made_up_flows(count: int, *, seed: int = 0) -> pl.DataFrame:
    """Draw flows that are answered, refused or ignored, about a hundred to the second."""
    rng = np.random.default_rng(seed)
    service = rng.integers(0, 3, count)
    state = pl.Series(["SF", "SF", "S0", "REJ"]).gather(rng.integers(0, 4, count) * (service > 0))
    whole = (state == "SF").to_numpy()
    sent = np.where(whole, rng.integers(3, 90, count), 1)
    received = np.where(whole, rng.integers(3, 900, count), state == "REJ")
    clients = pl.Series([f"10.0.{host // 250}.{host % 250 + 1}" for host in range(2000)])
    servers = pl.Series([f"198.18.{host // 250}.{host % 250 + 1}" for host in range(20_000)])
    columns = {
        "start": (1_705_300_000_000 + np.cumsum(rng.integers(1, 20, count))) * 1000,
        "flow_id": pl.Series(rng.integers(10**15, 2 * 10**15, count)),
        "src_ip": clients.gather(rng.integers(0, len(clients), count)),
        "src_port": rng.integers(32768, 61000, count),
        "dst_ip": servers.gather(rng.integers(0, len(servers), count)),
        "dst_port": np.array([53, 443, 8080])[service],
        "protocol": pl.Series(["udp", "tcp", "tcp"]).gather(service),
        "service": pl.Series([None, "dns", "ssl", "http"]).gather((service + 1) * whole),
        "duration": whole * rng.integers(2, 9000, count) / 1000,
        "src_packets": sent,
        "dst_packets": received,
        "src_bytes": sent * np.where(whole, rng.integers(80, 400, count), 60),
        "dst_bytes": received * np.where(whole, rng.integers(80, 1400, count), 40),
        "state": state,
    }
    return pl.DataFrame(columns | {"dst_name": None}).cast({**FLOW_SCHEMA, "start": TIME})


def _flags(side: int) -> pl.Expr:
    sent = {state: flags[side] for state, flags in _FLAGS.items()}
    return pl.col("state").replace_strict(sent, default=0) * (pl.col("protocol") == "tcp")


def letters(flags: pl.Expr, letters: str, absent: str) -> pl.Expr:
    bits = {letter: 1 << "FSRPAUEC".index(letter) for letter in letters}
    spell = ["".join(key if n & bit else absent for key, bit in bits.items()) for n in range(32)]
    return flags.replace_strict(range(32), spell)


def payload(side: str) -> pl.Expr:
    headers = pl.when(pl.col("protocol") == "tcp").then(40).otherwise(28)
    return (pl.col(f"{side}_bytes") - headers * pl.col(f"{side}_packets")).clip(0)


def frames(side: str) -> pl.Expr:
    return pl.col(f"{side}_bytes") + 14 * pl.col(f"{side}_packets")


def _zeek(flows: pl.DataFrame) -> pl.DataFrame:
    columns = {
        "ts": START.to_physical() / 1e6, "uid": "flow_id",
        **dict(zip(("id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p"), _ENDS, strict=True)),
        "proto": "protocol", "service": "service", "duration": "duration",
        "orig_bytes": payload("src"), "resp_bytes": payload("dst"), "conn_state": "state",
        "local_orig": pl.lit("T"), "local_resp": pl.lit("F"), "missed_bytes": 0,
        "history": pl.lit("ShADadFf"), "orig_pkts": "src_packets", "orig_ip_bytes": "src_bytes",
        "resp_pkts": "dst_packets", "resp_ip_bytes": "dst_bytes", "tunnel_parents": pl.lit("-"),
    }  # fmt: skip
    return flows.select(**columns)


def zeek_tsv(flows: pl.DataFrame) -> str:
    rows = _zeek(flows).write_csv(
        separator="\t", null_value="-", float_precision=6, quote_style="never"
    )
    return f"#separator \\x09\n#unset_field\t-\n#path\tconn\n#fields\t{rows}#close\t2024-01-15\n"


def zeek_json(flows: pl.DataFrame) -> str:
    rows = _zeek(flows).with_columns(local_orig=True, local_resp=False).drop("tunnel_parents")
    return rows.write_ndjson().replace('"service":null,', "")


def suricata(flows: pl.DataFrame) -> str:
    stamp = "%Y-%m-%dT%H:%M:%S%.6f+0200"
    start, end = ((time + pl.duration(hours=2)).dt.strftime(stamp) for time in (START, END))
    client, server = (
        _flags(side).replace_strict({n: f"{n:02x}" for n in range(32)}) for side in (0, 1)
    )
    return flows.select(
        timestamp=end,
        flow_id=pl.col("flow_id")
        .cast(pl.Int64, strict=False)
        .fill_null(pl.col("flow_id").hash() % 2**51)
        .cast(pl.Int64),
        event_type=pl.lit("flow"),
        **dict(zip(("src_ip", "src_port", "dest_ip", "dest_port"), _ENDS, strict=True)),
        proto=pl.col("protocol").str.to_uppercase(),
        app_proto=pl.col("service").replace("ssl", "tls").fill_null("failed"),
        flow=pl.struct(
            pkts_toserver="src_packets",
            pkts_toclient="dst_packets",
            bytes_toserver=frames("src"),
            bytes_toclient=frames("dst"),
            start=start,
            end=end,
            reason=pl.lit("timeout"),
        ),
        tcp=pl.struct(tcp_flags_ts=client, tcp_flags_tc=server),
    ).write_ndjson()


def one_way(flows: pl.DataFrame) -> pl.DataFrame:
    """Split each flow into a request and, if there was one, a reply."""
    common = {"start": START, "end": END, "duration": DURATION, "protocol": pl.col("protocol")}
    directions = (
        flows.select(
            **common,
            **{f"src_{name}": f"{this}_{name}" for name in ("ip", "port")},
            **{f"dst_{name}": f"{other}_{name}" for name in ("ip", "port")},
            packets=f"{this}_packets",
            bytes=f"{this}_bytes",
            flags=_flags(side),
        )
        for side, (this, other) in enumerate((("src", "dst"), ("dst", "src")))
    )
    return pl.concat(directions).filter(pl.col("packets") > 0).sort("end", "src_port")


def nfdump_old(flows: pl.DataFrame) -> str:
    unused = "in out sas das smk dmk dtos dir nh nhb svln dvln ismc odmc idmc osmc"
    unused += "".join(f" mpls{number}" for number in range(1, 11)) + " cl sl al ra eng exid tr"
    rows = one_way(flows).select(
        ts="start", te="end", td="duration", sa="src_ip", da="dst_ip", sp="src_port", dp="dst_port",
        pr=pl.col("protocol").str.to_uppercase(), flg=letters(pl.col("flags"), "CEUAPRSF", "."),
        fwd=0, stos=0, ipkt="packets", ibyt="bytes", opkt=0, obyt=0,
        **dict.fromkeys(unused.split(), 0),
    )  # fmt: skip
    footer = "Summary\nflows,bytes,packets,avg_bps,avg_pps,avg_bpp\n1,1,1,1,1,1\n"
    return rows.write_csv(datetime_format="%Y-%m-%d %H:%M:%S", float_precision=3) + footer


def nfdump_new(flows: pl.DataFrame) -> str:
    rows = one_way(flows).select(
        firstSeen="start", duration="duration", proto=NUMBER, srcAddr="src_ip", srcPort="src_port",
        dstAddr="dst_ip", dstPort="dst_port", packets="packets", bytes="bytes", flows=1,
    )  # fmt: skip
    return rows.write_csv(datetime_format="%Y-%m-%d %H:%M:%S%.3f", float_precision=3)


def aws(flows: pl.DataFrame) -> str:
    columns = {
        "version": 2, "account-id": 123456789012, "interface-id": pl.lit("eni-0a1b2c3d4e5f60718"),
        "srcaddr": "src_ip", "dstaddr": "dst_ip", "srcport": "src_port", "dstport": "dst_port",
        "protocol": NUMBER, "packets": "packets", "bytes": "bytes", "start": START.dt.epoch("s"),
        "end": pl.col("end").dt.epoch("s"), "action": pl.lit("ACCEPT"), "log-status": pl.lit("OK"),
    }  # fmt: skip
    return one_way(flows).select(**columns).write_csv(separator=" ")


def argus(flows: pl.DataFrame) -> str:
    flags = pl.concat_str((letters(_flags(side), "FSRPA", "") for side in (0, 1)), separator="_")
    rows = flows.select(
        StartTime="start", Dur=DURATION, Proto="protocol", SrcAddr="src_ip", Sport="src_port",
        Dir=pl.lit("  <->"), DstAddr="dst_ip", Dport="dst_port",
        State=pl.when(pl.col("protocol") == "tcp").then(flags).otherwise(pl.lit("CON")),
        sTos=0, dTos=0, TotPkts=pl.col("src_packets") + pl.col("dst_packets"),
        TotBytes=frames("src") + frames("dst"), SrcBytes=frames("src"), SrcPkts="src_packets",
        Label=pl.lit("flow=Background"),
    )  # fmt: skip
    return rows.write_csv(datetime_format="%Y/%m/%d %H:%M:%S%.6f", float_precision=6)


def cicflowmeter(flows: pl.DataFrame) -> str:
    columns = {
        "Flow ID": pl.concat_str(*_ENDS, separator="-"),
        **dict(zip(("Src IP", "Src Port", "Dst IP", "Dst Port"), _ENDS, strict=True)),
        "Protocol": NUMBER, "Timestamp": "start",
        "Flow Duration": (DURATION * 1e6).round().cast(pl.Int64),
        "Total Fwd Packet": "src_packets", "Total Bwd packets": "dst_packets",
        "Total Length of Fwd Packet": payload("src") * 1.0,
        "Total Length of Bwd Packet": payload("dst") * 1.0,
        **{f"Statistic {number}": DURATION * (number % 2) for number in range(71)},
        "Label": pl.lit("NeedManualLabel"),
    }  # fmt: skip
    return flows.select(**columns).write_csv(datetime_format="%d/%m/%Y %I:%M:%S %p")


WRITERS: dict[str, Callable[[pl.DataFrame], str]] = {
    writer.__name__: writer
    for writer in (zeek_tsv, zeek_json, suricata, nfdump_old, nfdump_new, aws, argus, cicflowmeter)
}
