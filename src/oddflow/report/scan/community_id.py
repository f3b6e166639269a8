"""Community ID, version 1: a name for a five-tuple that Zeek, Suricata and Wireshark share."""

from ipaddress import ip_address

from oddflow.detection.results import SampleFlow
from oddflow.net.protocols import protocol_number


def community_id(flow: SampleFlow) -> str | None:
    """Give the flow's ID with the default seed, or None if the log says too little."""
    import communityid  # Only some outputs need it.

    try:
        source, destination = ip_address(flow.src_ip), ip_address(flow.dst_ip)
        number = protocol_number(flow.protocol or "", ipv6=source.version == 6)
        ports = (flow.src_port, flow.dst_port) if number in communityid.algo.PORT_PROTOS else ()
        ends = communityid.FlowTuple(number, source, destination, *ports)
    except (ValueError, communityid.FlowTupleError):
        return None
    return communityid.CommunityID().calc(ends) if source.version == destination.version else None
