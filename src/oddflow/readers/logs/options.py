"""What a user can say about logs that the files do not."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches

from oddflow.errors import OddflowError

MAPPABLE = (
    "start", "end", "flow_id", "src_ip", "src_port", "dst_ip", "dst_port", "protocol", "service",
    "duration", "src_packets", "dst_packets", "src_bytes", "dst_bytes", "state", "packets", "bytes",
    "tcp_flags", "dst_name",
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read what a log leaves open.

    Parameters
    ----------
    time_zone : str
        The zone of times that name none, such as ``"Europe/Prague"``.
    day_first : bool, optional
        Whether 01/02/2024 is in February. Only needed when no date in the file settles it.
    year : int, optional
        The year of dates that have none.
    columns : mapping
        The file's column for each field that is not recognised by name.

    Examples
    --------
    >>> ReadOptions(columns={"src_ip": "client"}).time_zone
    'UTC'
    """

    time_zone: str = "UTC"
    day_first: bool | None = None
    year: int | None = None
    columns: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.time_zone != "UTC":
            _check_zone(self.time_zone)
        if self.year is not None and not 1970 <= self.year <= 2200:
            raise OddflowError(f"the year is {self.year}, expected four digits such as 2024.")
        for name in self.columns:
            if name not in MAPPABLE:
                raise OddflowError(
                    f"no flow field is called {name!r}. Write FIELD=COLUMN, where FIELD is one of "
                    f"{', '.join(MAPPABLE)}."
                )


def _check_zone(name: str) -> None:
    from zoneinfo import available_timezones

    import polars as pl

    try:
        pl.select(pl.datetime(2000, 1, 1).dt.replace_time_zone(name or "?"))
    except pl.exceptions.PolarsError:
        (example,) = get_close_matches(name, available_timezones(), n=1) or ["Europe/Prague"]
        raise OddflowError(f"unknown time zone {name!r}. Use a name such as {example}.") from None
