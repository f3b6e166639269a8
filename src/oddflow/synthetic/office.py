"""An office network going about its business, with the oddities that real ones have."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Array
from oddflow.readers.records import FLOW, LEASE, Records
from oddflow.synthetic import names, services
from oddflow.synthetic.profiles import DAY_S, HOUR_S, Profile, internet_hosts
from oddflow.synthetic.sensor import as_records, look_up, observe, questions, uses_proxy

MONDAY = datetime(2025, 3, 3, tzinfo=UTC).timestamp()

DIRECTORY, FILES, INTRANET, BACKUP, MONITOR = SERVERS = tuple(f"10.0.0.{n}" for n in range(10, 15))
PUBLIC_SERVER = "10.0.9.80"

DNS = Profile(53, "dns", 42, 110, 0.02, 0.4, "udp", unanswered=0.004)
NTP = Profile(123, "ntp", 48, 48, 0.02, 0.0, "udp", unanswered=0.01)
PING = Profile(0, None, 56, 56, 0.001, 0.0, "icmp")
SNMP = Profile(161, "snmp", 420, 900, 0.05, 0.05, "udp")
HTTPS = Profile(443, "ssl", 1_900, 14_000, 3, 1.3, unanswered=0.008, refused=0.002)
HTTP = Profile(80, "http", 520, 4_000, 0.8, 1.3, unanswered=0.01)
QUIC = Profile(443, "quic", 3_500, 22_000, 4, 1.3, "udp")
SMB = Profile(445, "smb", 24_000, 90_000, 25, 1.8)
SSH = Profile(22, "ssh", 22_000, 110_000, 240, 1.2)
RDP = Profile(3389, "ssl", 700_000, 6e6, 600, 0.9)
KERBEROS = Profile(88, "krb_tcp", 1_600, 1_700, 0.01, 0.15)
LDAP = Profile(389, "ldap_tcp", 2_600, 4_800, 0.06, 0.6)
PRINTING = Profile(9100, None, 400_000, 60, 6, 1.2, unanswered=0.03)
CALL = Profile(3478, None, 4e7, 7e7, 1_500, 0.6, "udp")
CLOUD_DRIVE = Profile(443, "ssl", 150_000, 9_000, 4, 1.7)
UPDATE = Profile(80, "http", 2_500, 3e7, 30, 1.3)
CHAT = Profile(443, "ssl", 160_000, 420_000, 7 * HOUR_S, 0.2)
DISCOVERY = Profile(1900, None, 520, 0, 3, 0.1, "udp", unanswered=1)
NIGHTLY_COPY = Profile(873, None, 8e8, 90_000, 500, 0.4)
PROBE = Profile(23, unanswered=0.85, refused=0.15)
CONNECTIVITY = Profile(80, "http", 90, 150, 0.1, 0.02)
DHCP = Profile(67, "dhcp", 300, 300, 0.002, 0.0, "udp")

# How busy people are in each hour of a working day.
_BUSYNESS = np.array([2] * 7 + [15, 60, 100, 100, 95, 60, 85, 100, 95, 80, 45, 15] + [4] * 5) / 100
_ROLES = {FILES: "files", INTRANET: "intranet", BACKUP: "backup", PUBLIC_SERVER: "www"}
_PROBED_PORTS = (21, 22, 23, 25, 81, 445, 1433, 2323, 3306, 3389, 5060, 5555, 5900, 6379, 8080)


@dataclass(frozen=True, kw_only=True)
class Office:
    """A synthetic network: five servers, and as many other hosts as asked for.

    Parameters
    ----------
    n_workstations : int
        Hosts that browse, call, print and run background programs.
    n_devices : int
        Printers and cameras, which report to their makers like clockwork.
    probes_per_hour : float
        How often strangers probe the public web server. With 0 there is no such server.
    activity : float
        Multiplies how much people do.
    seed : int

    Examples
    --------
    >>> flows = Office(n_workstations=5).flows(MONDAY, hours=12)
    >>> flows.equals(Office(n_workstations=5).flows(MONDAY, hours=12))
    True
    """

    n_workstations: int = 24
    n_devices: int = 4
    probes_per_hour: float = 120
    activity: float = 1.0
    seed: int = 0

    @property
    def workstations(self) -> Array:
        return _subnet(1, self.n_workstations)

    @property
    def devices(self) -> Array:
        return _subnet(2, self.n_devices)

    @property
    def proxy_clients(self) -> Array:
        """The workstations that, in `records`, reach the web through the proxy."""
        hosts = pl.DataFrame({"host": self.workstations})
        return hosts.filter(uses_proxy(pl.col("host")))["host"].to_numpy()

    def flows(self, start: float, *, hours: float) -> pl.DataFrame:
        """Give the flows that begin in `hours` from `start` (seconds since 1970), in order."""
        period = _Period(self, start, hours)
        return period.cut(pl.concat(period.traffic())).sort("start", "flow_id")

    def records(self, start: float, *, hours: float) -> Records:
        """Give the same traffic with names: its flows, look-ups, handshakes, requests and leases.

        The flows to the resolver are now those of the look-ups, and some hosts use a proxy.
        """
        period = _Period(self, start, hours)
        return Records.concat(period.named_traffic()).map(period.cut)


class _Period:
    """Draws each kind of traffic for one stretch of time."""

    def __init__(self, office: Office, start: float, hours: float) -> None:
        self.office, self.start, self.end = office, start, start + hours * HOUR_S
        self.rng = np.random.default_rng(office.seed)
        self.people = office.workstations
        self.keenness = office.activity * self.rng.lognormal(0, 0.6, len(self.people))
        self.name_of = {host: f"{name}.{names.OFFICE_DOMAIN}" for host, name in _ROLES.items()}

    def cut(self, table: pl.DataFrame) -> pl.DataFrame:
        inside = pl.col("start").dt.epoch("us").is_between(self.start * 1e6, self.end * 1e6)
        return table.filter(inside).sort("start", maintain_order=True)

    def traffic(self) -> Iterator[pl.DataFrame]:
        yield from self._browsing()
        yield from self._office_work()
        yield from self._background_programs()
        yield from self._infrastructure()
        if self.office.probes_per_hour:
            yield from self._public_server()

    def named_traffic(self) -> Iterator[Records]:
        rng, flows = self.rng, pl.concat(self.traffic()).filter(pl.col("service").ne_missing("dns"))
        check = self._servers(services.CONNECTIVITY_SERVER, 3)
        times, hosts = self._every(self.people[2::12], 300)
        checks = CONNECTIVITY.flows(rng, times, hosts, rng.choice(check, len(times)))
        yield observe(services.with_details(pl.concat([flows, checks]), self.name_of, rng), rng)
        yield look_up(self._reputation_questions(), rng)
        times, hosts = self._every(self.people, 2 * HOUR_S)
        yield look_up(questions(times, hosts, f"wpad.{names.OFFICE_DOMAIN}"), rng)
        yield self._leases()

    def _reputation_questions(self) -> pl.DataFrame:
        """An antivirus asks about each new file by its hash, which looks much like a tunnel."""
        times, who = self._by_people(per_hour=12)
        digests = names.random_text(self.rng, len(who), 32, names.HEX_DIGITS)
        verdicts = pl.Series([None, "127.0.0.2", "127.0.0.4"]).gather(
            self.rng.integers(3, size=len(who))
        )
        return questions(
            times, self.people[who], digests + f".files.{services.REPUTATION_DOMAIN}", verdicts
        )

    def _leases(self) -> Records:
        times, hosts = self._every(self.people, 4 * HOUR_S)
        renewals = DHCP.flows(self.rng, times, hosts, DIRECTORY).with_columns(src_port=68)
        places = {host: place for place, host in enumerate(self.people.tolist(), 1)}
        owners = pl.DataFrame(
            [
                (host, f"02:00:00:00:{n // 256:02x}:{n % 256:02x}", f"desk-{n:02}")
                for host, n in places.items()
            ],
            ["src_ip", "mac", "host_name"],
            orient="row",
        )
        return as_records(
            {FLOW: renewals, LEASE: renewals.join(owners, "src_ip", maintain_order="left")}
        )

    def _servers(self, name: str, count: int = 1) -> Array:
        addresses = internet_hosts(self.rng, count)
        self.name_of |= dict.fromkeys(addresses, name)
        return addresses

    def _browsing(self) -> Iterator[pl.DataFrame]:
        """Visits to sites of unequal fame and weight, each with a lookup and third parties."""
        rng, n_sites = self.rng, 20_000
        sites, weights = internet_hosts(rng, n_sites), rng.lognormal(0, 0.8, n_sites)
        self.name_of |= zip(sites, names.site_names(n_sites), strict=True)
        self.name_of |= dict.fromkeys(sites[3::10], services.CDN_DOMAIN)
        times, who = self._by_people(per_hour=9)
        own_taste = (rng.random(len(who)) < 0.15) * (who + 1) * 97
        site = (rng.zipf(1.3, len(who)) + own_taste) % n_sites
        yield DNS.flows(rng, times, self.people[who], DIRECTORY)
        yield DNS.flows(rng, times[site > 10], DIRECTORY, internet_hosts(rng, 1))

        visit = np.repeat(np.arange(len(who)), rng.geometric(0.22, len(who)))
        times, who = times[visit] + rng.exponential(12, len(visit)), who[visit]
        third_party = rng.random(len(visit)) < 0.4
        site = np.where(third_party, rng.zipf(1.5, len(visit)) % 300, site[visit])
        style = rng.choice(3, n_sites, p=[0.8, 0.08, 0.12])[site]
        for number, profile in enumerate((HTTPS, HTTP, QUIC)):
            its = style == number
            ends = self.people[who[its]], sites[site[its]]
            yield profile.flows(rng, times[its], *ends, scale=weights[site[its]])

    def _office_work(self) -> Iterator[pl.DataFrame]:
        rng = self.rng
        habits = [
            (KERBEROS, 1.5, [DIRECTORY]),
            (LDAP, 1, [DIRECTORY]),
            (SMB, 2, [FILES]),
            (HTTPS, 3, [INTRANET]),
            (PRINTING, 0.15, self.office.devices[:2].tolist() or [FILES]),
            (CALL, 0.12, self._servers("media.meetwell.example", 6).tolist()),
            (CLOUD_DRIVE, 0.8, self._servers("upload.cloudshelf.example", 3).tolist()),
            (UPDATE, 0.1, self._servers(services.UPDATE_SERVER, 8).tolist()),
        ]
        for profile, per_hour, servers in habits:
            times, who = self._by_people(per_hour=per_hour)
            yield profile.flows(rng, times, self.people[who], rng.choice(servers, len(who)))
        for profile in (SSH, RDP):
            times, who = self._by_people(per_hour=0.5)
            admin = who % 40 == 0
            servers = rng.choice(SERVERS, admin.sum())
            yield profile.flows(rng, times[admin], self.people[who[admin]], servers)
        times, hosts = self._daily(self.people, hour=8, within=1.5)
        yield CHAT.flows(rng, times, hosts, self._servers("chat.meetwell.example"))

    def _background_programs(self) -> Iterator[pl.DataFrame]:
        """Harmless beacons. Some run everywhere, and some on a host or two."""
        rng = self.rng
        for name, share in services.POLLED_SERVERS.items():
            hosts = rng.permutation(self.people)[: max(1, round(share * len(self.people)))]
            interval = rng.choice([300, 600, 900, 1_800, 3_600])
            sent, received = rng.lognormal([7, 8.3], 0.5)
            poll = replace(HTTPS, sent=sent, received=received, seconds=0.5, spread=0.12)
            times, sources = self._every(hosts, float(interval), jitter=rng.uniform(0, 0.2))
            yield poll.flows(rng, times, sources, self._servers(name))
        yield DISCOVERY.flows(rng, *self._every(self.people[::3], 1_200), "239.255.255.250")
        report = Profile(8883, "ssl", 900, 3_400, 0.7, 0.05)
        times, devices = self._every(self.office.devices, 600)
        yield report.flows(rng, times, devices, self._servers("mqtt.printmaker.example"))

    def _infrastructure(self) -> Iterator[pl.DataFrame]:
        rng = self.rng
        yield NTP.flows(rng, *self._every(self.people, 2_048), DIRECTORY)
        yield NTP.flows(
            rng, *self._every(np.array(SERVERS), 1_024), self._servers("time.clockpool.example")
        )
        watched = np.concatenate([SERVERS[:-1], self.office.devices])
        for profile in (PING, SNMP):
            times, hosts = self._every(watched, 600)
            yield profile.flows(rng, times, MONITOR, hosts)
        yield NIGHTLY_COPY.flows(rng, *self._daily(np.array(SERVERS[:3]), hour=1), BACKUP)
        offsite = replace(NIGHTLY_COPY, port=443, service="ssl")
        times, hosts = self._daily(np.array([BACKUP]), hour=3)
        yield offsite.flows(rng, times, hosts, self._servers("vault.coldstore.example"))

    def _public_server(self) -> Iterator[pl.DataFrame]:
        rng = self.rng
        visits = self._at_random(per_hour=20)
        visit = np.repeat(np.arange(len(visits)), rng.geometric(0.3, len(visits)))
        times = visits[visit] + rng.exponential(20, len(visit))
        yield HTTPS.flows(rng, times, internet_hosts(rng, len(visits))[visit], PUBLIC_SERVER)

        times = self._at_random(per_hour=self.office.probes_per_hour)
        count = len(times)
        strangers = internet_hosts(rng, 5_000)[(5_000 * rng.random(count) ** 2.5).astype(int)]
        anywhere = rng.integers(1_024, 65_536, count)
        ports = np.where(rng.random(count) < 0.6, rng.choice(_PROBED_PORTS, count), anywhere)
        yield PROBE.flows(rng, times, strangers, PUBLIC_SERVER, ports=ports)

    def _at_random(self, *, per_hour: float) -> Array:
        count = self.rng.poisson(per_hour * (self.end - self.start) / HOUR_S)
        return self.rng.uniform(self.start, self.end, count)

    def _by_people(self, *, per_hour: float) -> tuple[Array, Array]:
        """Give times that follow the working week, and whose they are."""
        times = self._at_random(per_hour=per_hour * self.keenness.sum())
        weekend = (times - MONDAY) // DAY_S % 7 >= 5
        busyness = np.where(weekend, 0.04, _BUSYNESS[(times % DAY_S // HOUR_S).astype(int)])
        times = times[self.rng.random(len(times)) < busyness]
        shares = self.keenness / self.keenness.sum()
        return times, self.rng.choice(len(shares), len(times), p=shares)

    def _every(self, hosts: Array, interval: float, *, jitter: float = 0.01) -> tuple[Array, Array]:
        count = int((self.end - self.start) / interval) + 2
        gaps = interval * (1 + jitter * self.rng.uniform(-1, 1, (len(hosts), count)))
        times = self.start - self.rng.uniform(0, interval, (len(hosts), 1)) + gaps.cumsum(axis=1)
        return times.ravel(), np.repeat(hosts, count)

    def _daily(self, hosts: Array, *, hour: float, within: float = 0.2) -> tuple[Array, Array]:
        days = np.arange(self.start // DAY_S, self.end // DAY_S + 1) * DAY_S
        times = days + HOUR_S * (hour + self.rng.uniform(0, within, (len(hosts), len(days))))
        return times.ravel(), np.repeat(hosts, len(days))


def _subnet(number: int, count: int) -> Array:
    return np.array([f"10.{number}.{n // 200}.{n % 200 + 20}" for n in range(count)], dtype=str)
