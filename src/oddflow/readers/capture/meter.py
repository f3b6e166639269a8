"""A program that prints a capture or an interface as one-way records in CSV, using NFStream.

NFStream forks, pins its caller to one core and swallows Ctrl-C, so it gets a process of its own.
"""

import os
import re
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from threading import Thread, Timer
from typing import Any

HEADER = "start,end,src_ip,src_port,dst_ip,dst_port,protocol,service,sni,packets,bytes,tcp_flags"
# Among an interface's records, NFStream prints how many packets it has met so far.
TALLY = re.compile(rb'\{"flows_expired".*?\}')

_TALLY_SECONDS = 5
_FLAGS = {"fin": 1, "syn": 2, "rst": 4, "ack": 16}
_COUNTS = "first_seen_ms", "last_seen_ms", "packets", "bytes"
_IP_BYTES = 1
# In other services, the name that NFStream finds is not the server's.
_NAMED_SERVICES = "TLS", "DTLS", "QUIC", "HTTP", "SMTPS", "IMAPS", "POPS", "DoH_DoT"
# Seconds of silence, and of life, after which a record is printed. Pairing joins them again.
_FILE_TIMEOUTS, _LIVE_TIMEOUTS = (30, 1800), (2, 30)


def _records(flow: Any) -> Iterator[str]:
    """Give a line for each direction, so that the client is chosen as for any one-way log."""
    service = "" if flow.application_is_guessed else flow.application_name.partition(".")[0]
    is_named = service.startswith(_NAMED_SERVICES)
    name = is_named and re.fullmatch(r"[-.\w]{1,255}", flow.requested_server_name or "", re.ASCII)
    about = flow.protocol, service, name[0] if name else ""
    ends = [(flow.src_ip, flow.src_port), (flow.dst_ip, flow.dst_port)]
    for way, (sender, receiver) in (("src2dst", ends), ("dst2src", ends[::-1])):
        first, last, packets, size = (getattr(flow, f"{way}_{name}") for name in _COUNTS)
        flags = sum(bit for name, bit in _FLAGS.items() if getattr(flow, f"{way}_{name}_packets"))
        cells = first / 1000, last / 1000, *sender, *receiver, *about, packets, size
        if packets:
            yield ",".join(map(str, (*cells, flags))) + "\n"


def _stop_with_parent() -> None:
    """Wait for standard input to close, as it does even when the parent is killed."""
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


class _DaemonTimer(Timer):
    """NFStream's timer for the tallies outlives some interrupts, and must not hold up exit."""

    def start(self) -> None:
        self.daemon = True
        super().start()


def main(source: str) -> int:
    """Meter a file, given by its absolute path, or else an interface."""
    from nfstream import NFStreamer, utils

    utils.Timer = _DaemonTimer
    is_file = Path(source).is_absolute()
    sys.stdout.reconfigure(line_buffering=not is_file)  # type: ignore[union-attr]
    idle, active = _FILE_TIMEOUTS if is_file else _LIVE_TIMEOUTS
    # NFStream stops its own child on an interrupt, and on nothing else.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    Thread(target=_stop_with_parent, daemon=True).start()
    try:
        flows = NFStreamer(
            source,
            accounting_mode=_IP_BYTES,
            statistical_analysis=True,
            decode_tunnels=False,
            idle_timeout=idle,
            active_timeout=active,
            n_meters=1,
            performance_report=_TALLY_SECONDS,
        )
        print(HEADER, flush=True)
        for flow in flows:
            sys.stdout.write("".join(_records(flow)))  # Whole, since a thread prints the tallies.
    except ValueError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
