"""The compiled pass that gathers one-way records into sessions of traffic between two ports.

The two ends are called a and b. End a has the higher port.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddflow.kernels.jit import kernel
from oddflow.net.states import ACK, SYN
from oddflow.readers.schema import FIRST_EPHEMERAL_PORT, FIRST_REGISTERED_PORT

Integers = NDArray[np.int64]

NEVER = np.iinfo(np.int64).max
UNKNOWN_FLAGS = 256


class Records(NamedTuple):
    """One entry for each record. What is missing is zero."""

    key: NDArray[np.int32]  # A number for the protocol and both ends, in either order.
    side: NDArray[np.uint8]  # The sender: 0 for a, 1 for b.
    idle: NDArray[np.int32]  # After more seconds of silence than this, it opens a new session.
    start: Integers
    end: Integers
    flags: NDArray[np.uint16]
    src_port: NDArray[np.int32]
    dst_port: NDArray[np.int32]


class Sessions(NamedTuple):
    """Room for as many sessions as there are records. Pairs hold a's value and then b's."""

    record: Integers  # The first record.
    end: Integers
    starts: Integers  # Pairs; NEVER for a side that sent nothing.
    flags: NDArray[np.uint16]  # Pairs.
    client: NDArray[np.uint8]


@kernel
def gather(
    records: Records,
    order: Integers,
    latest: NDArray[np.int32],
    sessions: Sessions,
    session_of: Integers,
) -> int:
    """Put each record in a session, visiting them in `order` of time. Give the number of sessions.

    `latest` will hold the latest session of each key, and starts as -1.
    """
    count = 0
    for row in order:
        key, start = records.key[row], records.start[row]
        session = latest[key]
        if session < 0 or start - sessions.end[session] > records.idle[row] * 10**6:
            session = latest[key] = count
            count += 1
            sessions.record[session], sessions.end[session] = row, start
            sessions.starts[session, 0] = sessions.starts[session, 1] = NEVER
        side = records.side[row]
        sessions.end[session] = max(sessions.end[session], records.end[row])
        sessions.starts[session, side] = min(sessions.starts[session, side], start)
        sessions.flags[session, side] |= records.flags[row]
        session_of[row] = session
    for session in range(count):
        ports = (
            records.src_port[sessions.record[session]],
            records.dst_port[sessions.record[session]],
        )
        starts = sessions.starts[session, 0], sessions.starts[session, 1]
        flags = sessions.flags[session, 0], sessions.flags[session, 1]
        sessions.client[session] = not _a_is_client((max(ports), min(ports)), starts, flags)
    return count


@kernel
def _a_is_client(ports: tuple[int, int], starts: tuple[int, int], flags: tuple[int, int]) -> bool:
    """Go by the best evidence there is."""
    a_opens, b_opens = flags[0] & (SYN | ACK) == SYN, flags[1] & (SYN | ACK) == SYN
    if a_opens != b_opens:
        return a_opens
    # Whole seconds, as AWS writes them, mark a reporting window and not the first packet.
    precise = starts[0] % 10**6 != 0 or starts[1] % 10**6 != 0
    if flags[0] & flags[1] & SYN and precise and starts[0] != starts[1]:
        return starts[0] < starts[1]
    if ports[1] < FIRST_REGISTERED_PORT <= ports[0]:
        return True
    if ports[1] < FIRST_EPHEMERAL_PORT <= ports[0] and max(starts) != NEVER:
        return True
    return starts[0] <= starts[1]
