"""Draws flows from a description of what one kind of connection looks like."""

import string
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from oddflow.kernels.arrays import Array
from oddflow.synthetic.names import random_text

MINUTE_S, HOUR_S, DAY_S = 60, 3_600, 86_400
HEADER_BYTES = {"tcp": 52, "udp": 28, "icmp": 28}


_SEGMENT_BYTES = 1_400


@dataclass(frozen=True)
class Profile:
    """A kind of connection. Payloads and duration are medians of log-normal distributions."""

    port: int
    service: str | None = None
    sent: float = 0
    received: float = 0
    seconds: float = 0.1
    spread: float = 0.3
    protocol: str = "tcp"
    unanswered: float = 0  # The share of attempts.
    refused: float = 0

    def flows(
        self,
        rng: np.random.Generator,
        times: Array,
        sources: ArrayLike,
        destinations: ArrayLike,
        *,
        ports: ArrayLike | None = None,
        scale: ArrayLike = 1.0,
    ) -> pl.DataFrame:
        """Draw one flow for each time, in seconds since 1970. Other arguments are broadcast."""
        count = len(times)
        luck = rng.random(count)
        outcome = np.searchsorted(np.cumsum([self.unanswered, self.refused]), luck, side="right")
        # One shared factor and one of their own, since long flows tend to be large both ways.
        noise = self.spread * (0.8 * rng.normal(size=count) + 0.6 * rng.normal(size=(3, count)))
        sent, received, seconds = np.exp(noise) * scale
        frame = pl.DataFrame(
            {
                "start": timestamps(times),
                "flow_id": flow_ids(rng, count),
                "src_ip": _column(sources, count, pl.String),
                "src_port": rng.integers(49_152, 65_536, count),
                "dst_ip": _column(destinations, count, pl.String),
                "dst_port": _column(self.port if ports is None else ports, count, pl.Int64),
                "state": pl.Series(["S0", "REJ", "SF"]).gather(outcome),
                "sent": (self.sent * sent).astype(np.int64),
                "received": (self.received * received).astype(np.int64),
                "duration": np.minimum(self.seconds * seconds, DAY_S).round(6),
            }
        )
        return self._on_the_wire(frame)

    def _on_the_wire(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Add packets and headers to the payloads, and take them from attempts that failed."""
        tcp, ping = self.protocol == "tcp", self.protocol == "icmp"
        worked, refused = pl.col("state") == "SF", pl.col("state") == "REJ"
        carried = worked | (not tcp)
        sent, received = pl.col("sent") * carried, pl.col("received") * worked
        out, back = sent // _SEGMENT_BYTES + 1, received // _SEGMENT_BYTES + 1
        if tcp:  # The handshake, the close and acknowledgements.
            out, back = out + back // 2 + 4, back + out // 2 + 3
        src_packets = pl.when(carried).then(out).otherwise(1)
        dst_packets = pl.when(worked).then(back).otherwise(refused.cast(pl.Int64))
        return frame.select(
            "start",
            "flow_id",
            "src_ip",
            (pl.lit(8, pl.Int64) if ping else pl.col("src_port")).alias("src_port"),
            "dst_ip",
            "dst_port",
            protocol=pl.lit(self.protocol),
            service=pl.when(carried).then(pl.lit(self.service, pl.String)),
            duration=pl.when(worked).then("duration").when(refused).then(0.0002),
            src_packets=src_packets,
            dst_packets=dst_packets,
            src_bytes=sent + src_packets * HEADER_BYTES[self.protocol],
            dst_bytes=received + dst_packets * HEADER_BYTES[self.protocol],
            state=pl.lit("OTH") if ping else pl.col("state"),
        )


def repeating(
    rng: np.random.Generator, start: float, count: int, interval: float, jitter: float
) -> Array:
    """Give `count` times, with gaps that stray from `interval` by up to the share `jitter`."""
    gaps = interval * (1 + jitter * rng.uniform(-1, 1, count))
    return start + np.cumsum(gaps) - gaps


def internet_hosts(rng: np.random.Generator, count: int) -> Array:
    """Give addresses from 198.18.0.0/15, which is set aside for tests and names no real host."""
    parts = pl.DataFrame(rng.integers([18, 0, 1], [20, 256, 255], (count, 3)), orient="row")
    return parts.select(pl.concat_str(pl.lit("198"), pl.all(), separator=".")).to_numpy()[:, 0]


def flow_ids(rng: np.random.Generator, count: int) -> pl.Series:
    return "C" + random_text(rng, count, 18, string.ascii_letters + string.digits).str.slice(1)


def payload_bytes(side: str) -> pl.Expr:
    """Give what the "src" or "dst" of a flow sent, without the packets' headers."""
    header_bytes = pl.col("protocol").replace_strict(HEADER_BYTES, default=20)
    return (pl.col(f"{side}_bytes") - header_bytes * pl.col(f"{side}_packets")).clip(0)


def timestamps(seconds: Array) -> pl.Series:
    return pl.Series("start", (seconds * 1e6).astype(np.int64)).cast(pl.Datetime("us", "UTC"))


def _column(values: ArrayLike, count: int, kind: type[pl.DataType]) -> pl.Series:
    return pl.Series(np.broadcast_to(values, count).tolist(), dtype=kind)
