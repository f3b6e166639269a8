"""The services that the office uses, and how their clients show in TLS and HTTP."""

from hashlib import blake2b

import numpy as np
import polars as pl

from oddflow.synthetic.names import HEX_DIGITS, random_text
from oddflow.synthetic.sensor import EXECUTABLE

CDN_DOMAIN = "swiftedge.example"
REPUTATION_DOMAIN = "shieldwall.example"
UPDATE_SERVER = "download.paneware.example"
CONNECTIVITY_SERVER = "connectivity.penguinos.example"

# The servers of programs that poll, with the share of workstations that run each.
POLLED_SERVERS = {
    "telemetry.paneware.example": 1,
    "push.meetwell.example": 0.8,
    "sync.notekeep.example": 0.5,
    "api.weatherdesk.example": 0.3,
    "license.drawcraft.example": 0.15,
    "updates.codeloft.example": 0.1,
    "feed.tickerline.example": 0.05,
}

_WEB_CLIENTS = pl.DataFrame(
    {
        "dst_name": [UPDATE_SERVER, CONNECTIVITY_SERVER],
        "path": ["/stable/update.exe", "/"],
        "user_agent": ["Paneware-Update/12.4", "NetCheck/1.2"],
        "has_referrer": False,
        "status": [200, 204],
        "mime_type": [EXECUTABLE, None],
    }
)


def with_details(
    flows: pl.DataFrame, name_of: dict[str, str], rng: np.random.Generator
) -> pl.DataFrame:
    """Add each flow's name, and what sets a program's handshakes and requests apart."""
    name = pl.col("dst_name")
    cdn_nodes = random_text(rng, len(flows), 12, HEX_DIGITS) + f".{CDN_DOMAIN}"
    fingerprints = {
        each: blake2b(each.encode(), digest_size=16).hexdigest() for each in POLLED_SERVERS
    }
    remote_desktop = pl.when(pl.col("dst_port") == 3389)
    return (
        flows.with_columns(dst_name=pl.col("dst_ip").replace_strict(name_of, default=None))
        .join(_WEB_CLIENTS, "dst_name", "left", maintain_order="left")
        .with_columns(
            dst_name=pl.when(name == CDN_DOMAIN).then(cdn_nodes).otherwise(name),
            fingerprint=name.replace_strict(fingerprints, default=None),
            subject=remote_desktop.then("CN=" + name.fill_null(pl.col("dst_ip"))),
        )
    )
