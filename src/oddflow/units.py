"""Units of time, and amounts in words."""

from datetime import UTC, datetime, timedelta

SECOND_US = 1_000_000
HOUR_US = 3600 * SECOND_US
DAY_US = 24 * HOUR_US

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def moment(since_1970: int) -> datetime:
    """Turn microseconds into a time."""
    return _EPOCH + timedelta(microseconds=since_1970)


def microseconds(time: datetime) -> int:
    """Undo `moment`."""
    return (time - _EPOCH) // timedelta(microseconds=1)


def size_text(n_bytes: float) -> str:
    """
    >>> size_text(980), size_text(3_140), size_text(999_900), size_text(512e6)
    ('980 B', '3.1 kB', '1 MB', '512 MB')
    """
    for unit in ("B", "kB", "MB", "GB"):
        if n_bytes < 999.5:
            return f"{number_text(n_bytes)} {unit}"
        n_bytes /= 1000
    return f"{number_text(n_bytes)} TB"


def duration_text(seconds: float) -> str:
    """
    >>> duration_text(0.04), duration_text(298), duration_text(1800), duration_text(18_000)
    ('0.04 s', '298 s', '30 min', '5 h')
    """
    for unit, length, limit in (("s", 1, 600), ("min", 60, 100), ("h", 3600, 72)):
        if seconds < length * limit:
            return f"{number_text(seconds / length)} {unit}"
    return f"{number_text(seconds / 86_400)} days"


def count_text(count: float, noun: str) -> str:
    """
    >>> count_text(1, "flow"), count_text(14_260, "flow")
    ('1 flow', '14,260 flows')
    """
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"


def number_text(value: float) -> str:
    """Give two significant figures, or the whole number if that has more."""
    return f"{value:,.0f}" if value >= 9.95 else f"{round(value, 3):.2g}"
