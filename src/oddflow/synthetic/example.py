"""The network that ``oddflow demo`` scans: an ordinary Monday, then a Tuesday with break-ins."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from oddflow.readers.records import Records
from oddflow.synthetic.attacks import Attacker
from oddflow.synthetic.malware import Malware
from oddflow.synthetic.office import FILES, INTRANET, MONDAY, Office
from oddflow.synthetic.profiles import DAY_S, HOUR_S
from oddflow.synthetic.sensor import observe

TUESDAY = MONDAY + DAY_S

_ON_MONDAY = pl.col("start").dt.epoch("s") < TUESDAY


@dataclass(frozen=True)
class Example:
    """Two days of flows. `today` includes `attacks`, which are keyed by a description.

    `monday` and `tuesday` are the same days with names, and `tuesday` also has `infections`.
    """

    baseline: pl.DataFrame
    today: pl.DataFrame
    attacks: dict[str, pl.DataFrame]
    office: Office

    @cached_property
    def monday(self) -> Records:
        return self._ordinary.map(lambda table: table.filter(_ON_MONDAY))

    @cached_property
    def tuesday(self) -> Records:
        ordinary = self._ordinary.map(lambda table: table.filter(~_ON_MONDAY))
        attacks = observe(
            pl.concat(self.attacks.values()), np.random.default_rng([self.office.seed, 2])
        )
        return Records.concat([ordinary, attacks, *self.infections.values()])

    @cached_property
    def infections(self) -> dict[str, Records]:
        rng, hosts = np.random.default_rng([self.office.seed, 3]), self.office.workstations.tolist()

        def host(place: int, hour: float) -> Malware:
            return Malware(hosts[place], TUESDAY + hour * HOUR_S, rng)

        steps = host(4, 9.1).intrusion(hosts[10])
        cdn = [f"192.0.2.{n}" for n in range(40, 48)]
        return {
            "an intrusion in six quiet steps": Records.concat(steps.values()),
            "a DNS tunnel": host(18, 14.2).dns_tunnel("quietpipe.example", count=600, interval=5),
            "generated domains": host(20, 10.5).generated_domains("203.0.113.90"),
            "a beacon through the proxy": host(9, 12.3).named_beacon(
                "img.pixelnest.example", cdn, interval=180, seconds=10 * HOUR_S, jitter=0.2
            ),
        }

    @cached_property
    def _ordinary(self) -> Records:
        return self.office.records(MONDAY, hours=48)


def example(seed: int = 0) -> Example:
    """Make the synthetic office of `oddflow demo`: frames of flows, `.baseline` and `.today`."""
    office, rng = Office(seed=seed), np.random.default_rng([seed, 1])

    def host(address: str, hour: float) -> Attacker:
        return Attacker(address, TUESDAY + hour * HOUR_S, rng)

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
    today = pl.concat([flows.filter(~_ON_MONDAY), *attacks.values()]).sort("start", "flow_id")
    return Example(flows.filter(_ON_MONDAY), today, attacks, office)
