"""What a conversation's protocol and port say about the service that it reaches."""

import polars as pl


def is_any(name: str, *words: str) -> pl.Expr:
    """Do what `is_in` does, three times as fast for a few short words."""
    return pl.any_horizontal(pl.col(name) == word for word in words)


def _on(protocol: str | None, *ports: int) -> pl.Expr:
    is_protocol = pl.col("protocol") == protocol if protocol else pl.lit(True)
    return (is_protocol & pl.col("dst_port").is_in(ports)).fill_null(False)


IS_TCP = pl.col("protocol").eq_missing("tcp")
# Services that ask for a password: FTP, SSH, Telnet, mail, directories, SMB, databases, desktops.
IS_LOGIN = _on(
    "tcp", 21, 22, 23, 88, 110, 143, 389, 445, 587, 636, 993, 995, 1433, 1521, 2222, 3306, 3389,
    5432, 5900, 5985, 5986,
)  # fmt: skip
# Those that give control of a machine or its files: SSH, SMB, RDP, VNC and WinRM.
IS_ADMINISTRATION = _on("tcp", 22, 445, 3389, 5900, 5985, 5986)
IS_WEB = _on("tcp", 80, 443)
# Only servers give out names, addresses and logins: DNS, DHCP, Kerberos and LDAP.
IS_INFRASTRUCTURE = _on(None, 53, 67, 88, 389, 636)
# Services that every host polls all day: DNS, DHCP, NTP, NetBIOS and SNMP.
IS_ROUTINE = _on("udp", 53, 67, 68, 123, 137, 138, 161, 547)
# Of those, DNS and NTP, whose clients spread their questions over many servers.
IS_POOLED = _on("udp", 53, 123)
# Relays for voice and video calls.
IS_CALLING = _on("udp", 3478, 3479, 3480, 3481)
# NetBIOS, multicast DNS and LLMNR, which sensors log as DNS.
IS_LOCAL_NAMING = _on(None, 137, 5353, 5355)
# What ordinary programs use on the Internet: the web, DNS, time, mail clients, SSH, VPNs, calls,
# and the push services of Apple and Google.
IS_EVERYDAY = _on(
    None, 22, 53, 80, 110, 123, 143, 443, 465, 500, 587, 853, 993, 995, 1194, 3478, 3479, 3480,
    3481, 4500, 5222, 5223, 5228,
)  # fmt: skip
