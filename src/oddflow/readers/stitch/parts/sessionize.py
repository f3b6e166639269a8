"""The compiled pass that gathers one-way records into sessions of traffic between two ports.

The two ends are called a and b. End a has the higher port.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddflow.kernels.arrays import Ints
from oddflow.kernels.jit import kernel
from oddflow.net.direction import FIRST_EPHEMERAL_PORT, FIRST_REGISTERED_PORT
from oddflow.net.states import ACK, SYN
from oddflow.units import SECOND_US

NEVER = np.iinfo(np.int64).max
UNKNOWN_FLAGS = 256


class Parts(NamedTuple):
    """One entry for each record. What is missing is zero."""

    connection: NDArray[np.int32]  # A number for the protocol and both ends, in either order.
    side: NDArray[np.uint8]  # The sender: 0 for a, 1 for b.
    idle: NDArray[np.int32]  # After more seconds of silence than this, it opens a new session.
    start: Ints
    end: Ints
    flags: NDArray[np.uint16]
    src_port: NDArray[np.int32]
    dst_port: NDArray[np.int32]


class Sessions(NamedTuple):
    """One entry for each session. Pairs hold a's value and then b's."""

    record: Ints  # The first record.
    end: Ints
    starts: Ints  # Pairs; NEVER for a side that sent nothing.
    flags: NDArray[np.uint16]  # Pairs.
    client: NDArray[np.uint8]


def sessionize(parts: Parts) -> tuple[Sessions, Ints]:
    """Give the sessions, and the session of each record."""
    size = len(parts.start)
    # Among records with one start, a SYN goes first, so that the order of rows cannot matter.
    order = np.argsort(parts.start * 2 + (parts.flags & SYN == 0), kind="stable")
    room = Sessions(
        record=np.empty(size, np.int64),
        end=np.empty(size, np.int64),
        starts=np.empty((size, 2), np.int64),
        flags=np.zeros((size, 2), np.uint16),
        client=np.empty(size, np.uint8),
    )
    session_of = np.empty(size, np.int64)
    count = _gather(parts, order, np.full(size, -1, np.int32), room, session_of)
    return Sessions(*(array[:count] for array in room)), session_of  # type: ignore[arg-type]


@kernel
def _gather(
    parts: Parts, order: Ints, latest: NDArray[np.int32], sessions: Sessions, session_of: Ints
) -> int:
    """Visit the records in `order`, keeping each connection's `latest` session. Count sessions."""
    count = 0
    for row in order:
        connection, start = parts.connection[row], parts.start[row]
        session = latest[connection]
        if session < 0 or start - sessions.end[session] > parts.idle[row] * SECOND_US:
            session = latest[connection] = count
            count += 1
            sessions.record[session], sessions.end[session] = row, start
            sessions.starts[session, 0] = sessions.starts[session, 1] = NEVER
        side = parts.side[row]
        sessions.end[session] = max(sessions.end[session], parts.end[row])
        sessions.starts[session, side] = min(sessions.starts[session, side], start)
        sessions.flags[session, side] |= parts.flags[row]
        session_of[row] = session
    for session in range(count):
        first = sessions.record[session]
        ports = parts.src_port[first], parts.dst_port[first]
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
    precise = starts[0] % SECOND_US != 0 or starts[1] % SECOND_US != 0
    if flags[0] & flags[1] & SYN and precise and starts[0] != starts[1]:
        return starts[0] < starts[1]
    if ports[1] < FIRST_REGISTERED_PORT <= ports[0]:
        return True
    if ports[1] < FIRST_EPHEMERAL_PORT <= ports[0] and max(starts) != NEVER:
        return True
    return starts[0] <= starts[1]
