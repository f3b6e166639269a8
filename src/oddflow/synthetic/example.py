"""The network that ``oddflow demo`` scans: an ordinary Monday, then a Tuesday with a break-in."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from oddflow.synthetic.attacks import Attacker
from oddflow.synthetic.office import FILES, INTRANET, MONDAY, Office
from oddflow.synthetic.profiles import DAY_S, HOUR_S


@dataclass(frozen=True)
class Example:
    """Two days of flows. `today` includes `attacks`, which are keyed by a description."""

    baseline: pl.DataFrame
    today: pl.DataFrame
    attacks: dict[str, pl.DataFrame]


def example(seed: int = 0) -> Example:
    """Make the synthetic office of `oddflow demo`: frames of flows, `.baseline` and `.today`."""
    office, tuesday = Office(seed=seed), MONDAY + DAY_S
    rng = np.random.default_rng([seed, 1])

    def host(address: str, hour: float) -> Attacker:
        return Attacker(address, tuesday + hour * HOUR_S, rng)

    first, second = office.workstations[[7, 15]].tolist()
    servers = [f"10.0.0.{n}" for n in range(1, 255)]
    attacks = {
        "a beacon": host(first, 9.4).beacon("203.0.113.66", interval=240, seconds=14 * HOUR_S),
        "a sweep": host(first, 11.2).sweep(servers, port=445, interval=4),
        "a port scan": host(second, 13.6).port_scan(FILES, n_ports=1_000, interval=0.2),
        "password guessing": host(second, 15.1).logins([INTRANET], tries=600, interval=4),
        "an upload": host(FILES, 21.5).upload("203.0.113.140", size=2.4e9, pieces=12, interval=200),
    }
    flows = office.flows(MONDAY, hours=48)
    on_monday = pl.col("start").dt.epoch("s") < tuesday
    today = pl.concat([flows.filter(~on_monday), *attacks.values()]).sort("start", "flow_id")
    return Example(flows.filter(on_monday), today, attacks)
