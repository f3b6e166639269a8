"""Attacks to plant in a log. Each gives the flows that a sensor would record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Array
from oddflow.synthetic.profiles import Profile, repeating

CHECK_IN = Profile(443, "ssl", 900, 4_200, 0.4, 0.08)
SSH_LOGIN = Profile(22, "ssh", 1_500, 2_300, 2.5, 0.06)
SMB_LOGIN = Profile(445, "smb", 700, 620, 0.05, 0.05)


@dataclass(frozen=True)
class Attacker:
    """A host that misbehaves from `start`, in seconds since 1970.

    Examples
    --------
    >>> attacker = Attacker("10.1.0.20", start=0, rng=np.random.default_rng(0))
    >>> attacker.port_scan("10.0.0.11", n_ports=500)["dst_port"].n_unique()
    500
    """

    address: str
    start: float
    rng: np.random.Generator

    def port_scan(
        self, target: str, *, n_ports: int, interval: float = 0.01, firewalled: bool = False
    ) -> pl.DataFrame:
        """Try many ports of one host, of which about one in a hundred is open."""
        probe = Profile(
            0, seconds=0.002, unanswered=0.99 * firewalled, refused=0.99 * (not firewalled)
        )
        ports = self.rng.choice(min(4 * n_ports, 65_535), n_ports, replace=False) + 1
        times = self._times(n_ports, interval, 0.5)
        return probe.flows(self.rng, times, self.address, target, ports=ports)

    def sweep(
        self, targets: Sequence[str], *, port: int, interval: float = 0.05, protocol: str = "tcp"
    ) -> pl.DataFrame:
        """Try one port of many hosts, most of which are not there."""
        tcp = protocol == "tcp"
        payload = 0 if tcp else 40
        probe = Profile(port, None, payload, payload, 0.002, 0.0, protocol, 0.88, 0.08 * tcp)
        times = self._times(len(targets), interval, 0.5)
        return probe.flows(self.rng, times, self.address, self.rng.permutation(targets))

    def beacon(
        self,
        server: str,
        *,
        interval: float,
        seconds: float,
        jitter: float = 0.1,
        profile: Profile = CHECK_IN,
    ) -> pl.DataFrame:
        """Check in with a control server again and again."""
        times = self._times(int(seconds / interval), interval, jitter)
        return profile.flows(self.rng, times, self.address, server)

    def dead_channel(
        self, server: str, *, port: int, interval: float, seconds: float
    ) -> pl.DataFrame:
        """Keep calling a control server that is gone."""
        silence = Profile(port, unanswered=1)
        return self.beacon(server, interval=interval, seconds=seconds, profile=silence)

    def long_connection(self, server: str, *, port: int, seconds: float) -> pl.DataFrame:
        """Hold one connection open, with only a trickle in it."""
        shell = Profile(port, None, 6 * seconds, 2 * seconds, seconds, 0.02)
        return shell.flows(self.rng, np.array([self.start]), self.address, server)

    def logins(
        self, targets: Sequence[str], *, tries: int, interval: float, profile: Profile = SSH_LOGIN
    ) -> pl.DataFrame:
        """Fail to log in, `tries` times a host: guessing on one host, or spraying over many."""
        times = self._times(tries * len(targets), interval, 0.4)
        return profile.flows(self.rng, times, self.address, np.tile(targets, tries))

    def flood(
        self,
        target: str,
        *,
        count: int,
        seconds: float,
        profile: Profile,
        helpers: Sequence[str] = (),
    ) -> pl.DataFrame:
        """Open connections as fast as possible, alone or with other hosts."""
        sources = self.rng.choice([self.address, *helpers], count)
        return profile.flows(self.rng, self._times(count, seconds / count, 1), sources, target)

    def upload(
        self,
        server: str,
        *,
        size: float,
        pieces: int = 1,
        interval: float = 60,
        profile: Profile = CHECK_IN,
    ) -> pl.DataFrame:
        """Send `size` bytes, in one piece or many."""
        piece = replace(profile, sent=size / pieces, seconds=profile.seconds + size / pieces / 2e6)
        return piece.flows(self.rng, self._times(pieces, interval, 0.6), self.address, server)

    def _times(self, count: int, interval: float, jitter: float) -> Array:
        return repeating(self.rng, self.start, count, interval, jitter)
