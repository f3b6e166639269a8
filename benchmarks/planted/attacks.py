"""The attacks of the detection benchmark. Their sizes, speeds and hosts are drawn from the seed.

They are described as an intruder would plan them, with no regard for what the detector measures.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from oddflow.synthetic.attacks import CHECK_IN, SMB_LOGIN, SSH_LOGIN, Attacker
from oddflow.synthetic.profiles import HOUR_S, MINUTE_S, Profile, internet_hosts

SYN = Profile(443, unanswered=1)
UDP_JUNK = Profile(123, None, 1_200, 0, 0.01, 0.02, "udp", unanswered=1)
PAGE = Profile(443, "ssl", 700, 6_000, 0.2, 0.1, unanswered=0.1)
RDP_LOGIN = Profile(3389, "ssl", 1_700, 1_900, 1.5, 0.05)
DNS_CHUNK = Profile(53, "dns", 220, 120, 0.05, 0.05, "udp")
SFTP = Profile(22, "ssh", 0, 9_000, 2, 0.2)
COPY = Profile(445, "smb", 0, 60_000, 2, 0.2)


@dataclass(frozen=True)
class Scene:
    """Who is there, and how long an attack may last."""

    rng: np.random.Generator
    victim: str  # The local host that has been taken over.
    server: str  # A local host to attack from inside.
    exposed: str  # A local host to attack from outside.
    popular: str  # The outside host that most local ones talk to.
    start: float
    seconds: float

    def insider(self) -> Attacker:
        return Attacker(self.victim, self.start, self.rng)

    def outsider(self) -> Attacker:
        return Attacker(self.strangers(1)[0], self.start, self.rng)

    def strangers(self, count: float) -> list[str]:
        return internet_hosts(self.rng, int(count)).tolist()

    def subnet(self, count: float = 254) -> list[str]:
        prefix = self.victim.rpartition(".")[0]
        return [host for n in range(int(count)) if (host := f"{prefix}.{n + 1}") != self.victim]

    def between(self, low: float, high: float) -> float:
        """Draw evenly on a logarithmic scale."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def pace(self, low: float, high: float, count: int) -> float:
        """Draw an interval, short enough for `count` flows to fit in the log."""
        return min(self.between(low, high), self.seconds / count)

    def port(self, *ports: int) -> int:
        return int(self.rng.choice(ports))


def _scan(scene: Scene, attacker: Attacker, target: str) -> pl.DataFrame:
    n_ports, firewalled = int(scene.between(200, 5_000)), scene.rng.random() < 0.5
    return attacker.port_scan(target, n_ports=n_ports, firewalled=firewalled)


def _beacon(
    scene: Scene, low: float, high: float, jitter: float, profile: Profile, server: str = ""
) -> pl.DataFrame:
    profile = replace(profile, sent=scene.between(300, 2_000), received=scene.between(300, 6_000))
    return scene.insider().beacon(
        server or scene.strangers(1)[0],
        interval=scene.pace(low, high, 12),
        seconds=scene.seconds,
        jitter=jitter,
        profile=profile,
    )


def _guessing(scene: Scene, attacker: Attacker, target: str, profile: Profile) -> pl.DataFrame:
    tries = int(scene.between(100, 2_000))
    return attacker.logins([target], tries=tries, interval=scene.pace(1, 8, tries), profile=profile)


def _flood(
    scene: Scene, attacker: Attacker, target: str, profile: Profile, helpers: int = 0
) -> pl.DataFrame:
    count, seconds = int(scene.between(3_000, 20_000)), scene.between(20, 300)
    others = scene.strangers(helpers) if helpers else ()
    return attacker.flood(target, count=count, seconds=seconds, profile=profile, helpers=others)


def _upload(
    scene: Scene, size: float, pieces: int, profile: Profile, server: str = ""
) -> pl.DataFrame:
    server, interval = server or scene.strangers(1)[0], scene.pace(5, 120, pieces)
    return scene.insider().upload(
        server, size=size, pieces=pieces, interval=interval, profile=profile
    )


# Keyed by family, then variant.
ATTACKS: dict[str, dict[str, Callable[[Scene], pl.DataFrame]]] = {
    "port scan": {
        "internal": lambda s: _scan(s, s.insider(), s.server),
        "outbound": lambda s: _scan(s, s.insider(), *s.strangers(1)),
        "inbound": lambda s: _scan(s, s.outsider(), s.exposed),
        "slow": lambda s: s.insider().port_scan(s.server, n_ports=60, interval=s.pace(60, 600, 60)),
    },
    "sweep": {
        "internal": lambda s: s.insider().sweep(s.subnet(), port=s.port(22, 445, 3389)),
        "ping": lambda s: s.insider().sweep(s.subnet(), port=0, protocol="icmp"),
        "outbound": lambda s: s.insider().sweep(s.strangers(s.between(200, 3_000)), port=23),
        "inbound": lambda s: s.outsider().sweep(s.subnet(), port=s.port(22, 5900)),
        "slow": lambda s: s.insider().sweep(s.subnet(60), port=445, interval=s.pace(60, 600, 60)),
    },
    "beacon": {
        "steady": lambda s: _beacon(s, 20, 120, 0.02, CHECK_IN),
        "jittered": lambda s: _beacon(s, 60, 400, 0.5, CHECK_IN),
        "slow": lambda s: _beacon(s, 15 * MINUTE_S, HOUR_S, 0.2, CHECK_IN),
        "internal": lambda s: _beacon(s, 30, 300, 0.2, Profile(8443, spread=0.1), s.subnet()[-3]),
        "through a popular site": lambda s: _beacon(s, 30, 120, 0.2, CHECK_IN, s.popular),
    },
    "control channel": {
        "dead": lambda s: s.insider().dead_channel(
            *s.strangers(1), port=s.port(443, 6667), interval=s.pace(20, 600, 12), seconds=s.seconds
        ),
        "long-lived": lambda s: s.insider().long_connection(
            *s.strangers(1), port=s.port(4444, 1337, 9001), seconds=0.9 * s.seconds
        ),
        "long-lived on 443": lambda s: s.insider().long_connection(
            *s.strangers(1), port=443, seconds=0.9 * s.seconds
        ),
    },
    "passwords": {
        "internal guessing": lambda s: _guessing(s, s.insider(), s.server, RDP_LOGIN),
        "inbound guessing": lambda s: _guessing(s, s.outsider(), s.exposed, SSH_LOGIN),
        "outbound guessing": lambda s: _guessing(s, s.insider(), *s.strangers(1), SSH_LOGIN),
        "spraying": lambda s: s.insider().logins(
            s.subnet(s.between(20, 80)), tries=3, interval=s.pace(2, 30, 240), profile=SMB_LOGIN
        ),
    },
    "flood": {
        "outbound SYN": lambda s: _flood(s, s.insider(), *s.strangers(1), SYN),
        "internal UDP": lambda s: _flood(s, s.insider(), s.server, UDP_JUNK),
        "inbound requests": lambda s: _flood(s, s.outsider(), s.exposed, PAGE),
        "distributed": lambda s: _flood(s, s.outsider(), s.exposed, SYN, helpers=800),
    },
    "upload": {
        "one piece": lambda s: _upload(s, s.between(3e8, 3e9), 1, [CHECK_IN, SFTP][s.port(0, 1)]),
        "many pieces": lambda s: _upload(s, s.between(1e8, 1e9), 200, CHECK_IN),
        "over DNS": lambda s: _upload(s, 220 * 3_000, 3_000, DNS_CHUNK),
        "internal staging": lambda s: _upload(s, s.between(2e9, 2e10), 5, COPY, s.subnet()[-5]),
    },
}
