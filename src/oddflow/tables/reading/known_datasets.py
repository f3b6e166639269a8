"""Facts about the published intrusion data sets, some of which come without a header."""

from collections.abc import Sequence

_KDD = """
    duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot
    num_failed_logins logged_in num_compromised root_shell su_attempted num_root num_file_creations
    num_shells num_access_files num_outbound_cmds is_host_login is_guest_login count srv_count
    serror_rate srv_serror_rate rerror_rate srv_rerror_rate same_srv_rate diff_srv_rate
    srv_diff_host_rate dst_host_count dst_host_srv_count dst_host_same_srv_rate
    dst_host_diff_srv_rate dst_host_same_src_port_rate dst_host_srv_diff_host_rate
    dst_host_serror_rate dst_host_srv_serror_rate dst_host_rerror_rate dst_host_srv_rerror_rate
    label difficulty
"""
_UNSW = """
    srcip sport dstip dsport proto state dur sbytes dbytes sttl dttl sloss dloss service Sload Dload
    Spkts Dpkts swin dwin stcpb dtcpb smeansz dmeansz trans_depth res_bdy_len Sjit Djit Stime Ltime
    Sintpkt Dintpkt tcprtt synack ackdat is_sm_ips_ports ct_state_ttl ct_flw_http_mthd is_ftp_login
    ct_ftp_cmd ct_srv_src ct_srv_dst ct_dst_ltm ct_src_ltm ct_src_dport_ltm ct_dst_sport_ltm
    ct_dst_src_ltm attack_cat Label
"""

# The KDD Cup 99 contest's scoring. Other sources move httptunnel, worm and a few more.
_FAMILIES = {
    "DoS": "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    "probe": "ipsweep mscan nmap portsweep saint satan",
    "R2L": "ftp_write guess_passwd imap multihop named phf sendmail snmpgetattack snmpguess spy "
    "warezclient warezmaster worm xlock xsnoop",
    "U2R": "buffer_overflow httptunnel loadmodule perl ps rootkit sqlattack xterm",
}
KDD_FAMILIES = {name: family for family, names in _FAMILIES.items() for name in names.split()}


def published_names(row: Sequence[str]) -> list[str] | None:
    """Give the column names of the headerless data set that a row comes from, if any."""
    if len(row) in (41, 42, 43) and row[1].lower() in ("tcp", "udp", "icmp"):
        return _KDD.split()[: len(row)]
    if len(row) in (47, 49) and row[0].count(".") == row[2].count(".") == 3:
        return _UNSW.split()[: len(row)]
    return None
