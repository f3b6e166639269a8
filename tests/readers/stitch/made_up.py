"""Made-up connections, and what sensors would say of them."""

import random
from collections import Counter

import polars as pl

SEEDS = range(2)
TRUTH = "src_ip", "src_port", "dst_ip", "dst_port", "src_bytes", "dst_bytes"


def connections(seed, *, pause=(0.01, 1, 100)):
    """Give connections that reuse their ports, some as soon as the last one has ended."""
    rng, rows = random.Random(seed), []
    for port in range(40000, 40060):
        ends = {"src_ip": f"10.0.0.{rng.randrange(1, 4)}", "src_port": port, "protocol": "tcp"}
        ends |= {"dst_ip": f"192.0.2.{rng.randrange(1, 4)}", "dst_port": rng.choice([22, 443])}
        start = 1.7e9 + rng.random() * 1000
        for _ in range(rng.randrange(1, 4)):
            duration, size = rng.choice([0.002, 0.5, 40, 900]), 12 * rng.randrange(1, 10**4)
            counts = {"src_packets": size, "dst_packets": size + 12}
            counts |= {"src_bytes": size * 100, "dst_bytes": size * 900}
            rows.append({"start": round(start, 3) + 1e-4, "duration": duration} | ends | counts)
            start += duration + rng.choice(pause)
    return pl.DataFrame(rows).with_columns(state=pl.lit("SF"))


def logged(flows, sensor, *, late=0.0):
    number = pl.int_range(pl.len()).cast(pl.String)
    return flows.with_columns(pl.col("start") + late, flow_id=sensor + number)


def assert_same(found, truth):
    assert Counter(found.select(TRUTH).rows()) == Counter(truth.select(TRUTH).rows())


def shuffled(frame, seed, n_files=1):
    frame = frame.sample(fraction=1, shuffle=True, seed=seed)
    return list(frame.iter_slices(-(-len(frame) // n_files)))


def in_pieces(flows, count):
    share = pl.col("duration") / count
    piece = flows.with_columns(pl.col("^.*_(packets|bytes)$") // count, duration=share)
    return pl.concat(
        piece.with_columns(pl.col("start") + n * pl.col("duration")) for n in range(count)
    )


def one_way(flows, reply_to=None):
    """Give a record for each direction. The replies may go to another address and port."""
    common = "start", "duration", "protocol"
    requests = flows.select(*common, *TRUTH[:4], packets="src_packets", bytes="src_bytes")
    replies = flows.with_columns(**reply_to or {}).select(
        *common,
        **dict(zip(TRUTH[:4], ("dst_ip", "dst_port", "src_ip", "src_port"), strict=True)),
        packets="dst_packets",
        bytes="dst_bytes",
    )
    return pl.concat([requests, replies]).with_columns(tcp_flags=16)


def failed_attempts(seed):
    """Give attempts that are repeated on their port, as Windows and as bots repeat them."""
    rng, rows = random.Random(seed), []
    for port in range(50000, 50080):
        start, state = 1.7e9 + rng.random() * 1000, rng.choice(["REJ", "REJ", "OTH", "RSTOS0"])
        pause = rng.choice([(0.5, 0.52), (0.0001, 0.2)])
        row = {"src_ip": f"10.0.0.{rng.randrange(1, 4)}", "src_port": port, "protocol": "tcp"}
        row |= {"dst_ip": "192.0.2.1", "dst_port": 445, "state": state, "src_packets": 1}
        row |= {"dst_packets": 1, "src_bytes": 52, "dst_bytes": 40, "duration": 0.00005}
        for _ in range(rng.randrange(1, 6)):
            rows.append({"start": round(start, 6)} | row)
            start += rng.uniform(*pause)
    return pl.DataFrame(rows)


def with_failures(seed):
    return pl.concat([connections(seed), failed_attempts(seed)], how="diagonal")
