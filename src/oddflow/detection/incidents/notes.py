"""What a reader should know about a whole scan: what it could not judge, or could not see."""

from collections.abc import Iterator

from oddflow.detection import tuning
from oddflow.detection.results import Coverage
from oddflow.units import count_text

FEWEST_CONVERSATIONS = 20


def notes_on(log: Coverage, baseline: Coverage | None, trust: float) -> Iterator[str]:
    count = log.conversation_count
    earlier = baseline.conversation_count if baseline else 0
    if count + earlier < FEWEST_CONVERSATIONS:
        yield (
            f"The log is too small to judge: it has {count_text(count, 'conversation')}, so there "
            "is little to compare with. Scan a longer period, or give a longer baseline."
        )
    elif baseline and not trust:
        yield "The baseline shares hardly a destination with the log, so nothing counts as new."
    elif baseline and earlier < FEWEST_CONVERSATIONS:
        yield (
            f"The baseline is too small to judge by: it has {count_text(earlier, 'conversation')}, "
            "so ordinary traffic may look new. Give a longer one."
        )
    if log.untimely_records > tuning.MAX_STRAY_RECORDS:
        yield (
            f"{log.untimely_records:,} look-ups, handshakes and requests are from another period "
            "than the flows, and were left out. Scan their files on their own."
        )
    if log.sample_rate > 1 or log.seems_sampled:
        rate = (
            f"are sampled, 1 packet in {log.sample_rate:,}"
            if log.sample_rate > 1
            else "seem to be sampled"
        )
        yield (
            f"The flows {rate}, so missing replies are not held against anyone. Beacons, password "
            "guessing and small scans leave few packets, and need unsampled flows."
        )
    elif log.one_sided_hosts:
        yield (
            f"The sensor sees no replies to {count_text(log.one_sided_hosts, 'host')}, as with "
            "asymmetric routing, so their silence is not scored. Mirror both directions to it."
        )
