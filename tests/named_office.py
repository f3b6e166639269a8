"""An hour of the small office with its look-ups, handshakes and requests, and malware in it."""

from functools import cache

import numpy as np

from oddflow.synthetic.malware import Malware
from tests.network import OFFICE, SERVER
from tests.records import NOON

PROXIED = OFFICE.proxy_clients.tolist()[0]
ANN, BEN, CAT = [host for host in OFFICE.workstations.tolist() if host not in OFFICE.proxy_clients][
    :3
]


@cache
def office():
    return OFFICE.records(NOON.timestamp(), hours=1)


def calls(host, name="c2.evil.example", seconds=45):
    malware = Malware(host, NOON.timestamp() + 60, np.random.default_rng([*host.encode()]))
    return malware.named_beacon(name, [SERVER], interval=30, seconds=seconds)
