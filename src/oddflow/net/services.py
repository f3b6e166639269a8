"""What a conversation's protocol and port say about the service that it reaches."""

import polars as pl


def _on(protocol: str, *ports: int) -> pl.Expr:
    return ((pl.col("protocol") == protocol) & pl.col("dst_port").is_in(ports)).fill_null(False)


IS_TCP = pl.col("protocol").eq_missing("tcp")
# Services that ask for a password: FTP, SSH, Telnet, mail, directories, SMB, databases, desktops.
IS_LOGIN = _on(
    "tcp", 21, 22, 23, 88, 110, 143, 389, 445, 587, 636, 993, 995, 1433, 1521, 2222, 3306, 3389,
    5432, 5900, 5985, 5986,
)  # fmt: skip
# Services that every host polls all day: DNS, DHCP, NTP, NetBIOS and SNMP.
IS_ROUTINE = _on("udp", 53, 67, 68, 123, 137, 138, 161, 547)
# Of those, DNS and NTP, whose clients spread their questions over many servers.
IS_POOLED = _on("udp", 53, 123)
