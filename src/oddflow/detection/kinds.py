"""Names for what an incident's features show. A name never changes a score."""

from oddflow.detection.results import Technique

KINDS: dict[str, Technique | None] = {
    "port-scan": Technique("T1046", "Network Service Discovery"),
    "sweep": Technique("T1018", "Remote System Discovery"),
    "probing": Technique("T1595", "Active Scanning"),
    "beacon": Technique("T1071", "Application Layer Protocol"),
    "dead-channel": Technique("T1071", "Application Layer Protocol"),
    "long-connection": Technique("T1071", "Application Layer Protocol"),
    "password-guessing": Technique("T1110.001", "Password Guessing"),
    "password-spraying": Technique("T1110.003", "Password Spraying"),
    "flood": Technique("T1498", "Network Denial of Service"),
    "upload": Technique("T1048", "Exfiltration Over Alternative Protocol"),
    "unusual": None,
}
