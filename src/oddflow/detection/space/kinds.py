"""Names for what an incident's features show. A name never changes a score."""

import polars as pl

from oddflow.detection.results import Technique
from oddflow.detection.space.axes import BEHAVIOR
from oddflow.detection.traffic.activities import ScanShape

KINDS: dict[str, Technique | None] = {
    "port-scan": Technique("T1046", "Network Service Discovery"),
    "sweep": Technique("T1018", "Remote System Discovery"),
    "probing": Technique("T1595", "Active Scanning"),
    "beacon": Technique("T1071", "Application Layer Protocol"),
    "dead-channel": Technique("T1071", "Application Layer Protocol"),
    "long-connection": Technique("T1071", "Application Layer Protocol"),
    "password-guessing": Technique("T1110.001", "Password Guessing"),
    "password-spraying": Technique("T1110.003", "Password Spraying"),
    "flood": Technique("T1498", "Network Denial of Service"),
    "upload": Technique("T1048", "Exfiltration Over Alternative Protocol"),
    "unusual": None,
}

FLOOD, HURRIED = 3_600, 240  # Flows an hour.
LOADED = 1_000  # Bytes a flow. No scanner sends this much to a port that does not answer.
QUICKEST_BEAT = 1.5  # Seconds. Any busy loop is as regular as this.
WIDE = 0.85  # How far along its axis the smallest sweep is.
CLEAR = 1.5  # How far along an axis a feature must be to give its name.


def kind() -> pl.Expr:
    """Name each conversation by the first description that fits."""
    axis, fan = {feature.name: feature.position for feature in BEHAVIOR}, pl.col("fan")
    is_login = pl.col("login") & ~pl.col("failed")
    is_wide = (fan == ScanShape.HOSTS) & (axis["hosts"] >= WIDE)
    is_hurried = pl.col("hourly_flows") >= HURRIED
    strongest = pl.max_horizontal(
        axis["regularity"], axis["connected"], axis["hourly_flows"], CLEAR
    )
    has_beat = (axis["regularity"] >= CLEAR) & (pl.col("interval") >= QUICKEST_BEAT)
    is_steady = has_beat | (axis["visits"] >= 1)
    is_flood = (fan == ScanShape.CROWD) | (pl.col("hourly_flows") >= FLOOD)
    is_loaded = pl.col("src_bytes") > LOADED * pl.col("flow_count")
    descriptions = [
        ("flood", (fan == ScanShape.PORTS) & pl.col("failed") & is_loaded),
        ("port-scan", fan == ScanShape.PORTS),
        ("password-spraying", (fan == ScanShape.HOSTS) & is_login & ~pl.col("probe")),
        ("sweep", (fan == ScanShape.SCATTER) | (is_wide & (pl.col("probe") | pl.col("internal")))),
        ("upload", (axis["upload"] >= strongest) & ~pl.col("failed") & ~is_flood),
        ("password-guessing", is_login & (axis["hourly_flows"] >= 1) & (fan == ScanShape.NONE)),
        ("flood", is_flood),
        ("long-connection", axis["connected"] >= strongest),
        ("flood", pl.col("failed") & (axis["upload"] >= CLEAR)),
        ("password-guessing", pl.col("login") & is_hurried & (fan == ScanShape.NONE)),
        ("dead-channel", pl.col("failed") & is_steady & pl.col("from_inside")),
        ("beacon", has_beat),
        ("flood", axis["hourly_flows"] >= 2.5 * CLEAR),
    ]
    names = [pl.when(fits).then(pl.lit(name)) for name, fits in descriptions]
    return pl.coalesce(*names, pl.lit("unusual"))
