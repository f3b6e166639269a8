"""Times in any usual spelling, as UTC."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import polars as pl

from oddflow.errors import OddflowError
from oddflow.readers.schema import TIME
from oddflow.readers.text.numbers import extremes, to_numbers

_MAX_SPELLINGS = 24
_SPREADSHEET_DAYS = 36_526, 54_789  # The years 2000 to 2049.
_RUN_TOGETHER = 20000101, 20491231
_LAST_MICROSECOND = 7_258_118_400 * 10**6  # The year 2200.

_CLOCK = re.compile(
    r"(?P<gap>T|[ _+.,:]+|,? at | @ )\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>[.,]\d+)?)?"
    r"(?P<half> ?[AP]M)?(?P<space> ?)(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?$",
    re.IGNORECASE | re.ASCII,
)
# A date with 9 for each digit and a for each word, and its fields. F and S are day and month, in
# an order that the text does not show.
_DATES = {
    r"9999[-/. ]99?[-/. ]99?": "Ymd",
    r"9999[-/. ]a[-/. ]99?": "YBd",
    r"99?[-/.] ?99?[-/.] ?9999": "FSY",
    r"99?[-/.]99?[-/.]99": "FSy",
    r"99?[-/. ]+a[-/., ]+9999": "dBY",
    r"99?[-/. ]a[-/. ]99": "dBy",
    r"a[. ]+99?,? 9999": "BdY",
    r"a,? 99? a,? 9999": "AdBY",
    r"a,? a 99?,? 9999": "ABdY",
    r"99?[-/.]99?": "FS",
    r"a +99?": "Bd",
}


@dataclass
class TimeParser:
    """Reads the times of one file, and remembers its order of day and month once it shows.

    Examples
    --------
    >>> clock = TimeParser(time_zone="Europe/Prague")
    >>> times = clock.read(pl.Series(["01/02/2024 9:30 PM", "13/02/2024 08:00:01"]))
    >>> times.dt.to_string().to_list()
    ['2024-02-01 20:30:00.000000+00:00', '2024-02-13 07:00:01.000000+00:00']
    """

    time_zone: str = "UTC"
    day_first: bool | None = None
    year: int | None = None
    _usual_order: str | None = None

    def read(
        self, cells: pl.Series, decimal_mark: str | None = ".", *, usual_order: str | None = None
    ) -> pl.Series:
        """Give a column as times, null wherever a cell is not one.

        `usual_order`, such as ``"dmY"``, is the writer's habit, for dates that do not show theirs.
        """
        self._usual_order = usual_order
        if cells.dtype == pl.Date or cells.dtype == pl.Datetime:
            zone = getattr(cells.dtype, "time_zone", None)
            times = cells.cast(TIME) if zone else self._localize(cells.cast(pl.Datetime("us")))
        elif cells.dtype == pl.String:
            times = self._read_text(cells, decimal_mark)
        else:
            times = _from_epoch(to_numbers(cells))
        micros = times.to_physical()
        first, last = extremes(micros)
        if first >= 0 and last < _LAST_MICROSECOND:
            return times
        # A zone east of Greenwich can put a sandbox's first flows just before 1970.
        usable = micros.is_between(-86_400 * 10**6, _LAST_MICROSECOND)
        return pl.select(pl.when(usable).then(times)).to_series()

    def _read_text(self, cells: pl.Series, decimal_mark: str | None) -> pl.Series:
        times = self._read_like_first(cells, decimal_mark, fixed=True)
        if times.null_count() == cells.null_count():
            return times
        rest = (
            pl.DataFrame({"cell": cells.str.strip_chars()}).with_row_index().filter(times.is_null())
        )
        shape = pl.col("cell").str.replace_all("[0-9]+", "9").str.replace_all("[A-Za-z]{2,}", "a")
        shaped = rest.drop_nulls().with_columns(shape=shape)
        commonest = shaped["shape"].value_counts().sort("count", "shape", descending=True)
        for spelling in commonest["shape"].head(_MAX_SPELLINGS):
            alike = shaped.filter(pl.col("shape") == spelling)
            found = self._read_like_first(alike["cell"], decimal_mark, fixed=False)
            times = times.scatter(alike["index"], found)
        return times

    def _read_like_first(
        self, cells: pl.Series, decimal_mark: str | None, *, fixed: bool
    ) -> pl.Series:
        """Read the cells that are spelled like the first. With `fixed`, only the quick way."""
        example = str(cells.first(ignore_nulls=True) or "")[:80]
        if re.fullmatch(r"\d\d?:\d\d:\d\d([.,]\d+)?", example) and _mostly_like(cells, r"^\d\d?:"):
            raise OddflowError(
                f"the time {example!r} has no date. Export the log with dates (for Argus, ra -u)"
            )
        clock = _CLOCK.search(example)
        date = example[: clock.start()] if clock else example
        shape = re.sub("[A-Za-z]+", "a", re.sub("[0-9]", "9", date))
        fields = next((found for key, found in _DATES.items() if re.fullmatch(key, shape)), "")
        if not fields or (not clock and len(fields) < 3):
            return _from_epoch(to_numbers(cells, decimal_mark))
        codes = iter(self._order_fields(fields, cells))
        pattern = re.sub("9+|a", lambda _: f"%{next(codes)}", shape)
        if len(fields) >= 3:
            return self._parse(cells, pattern, clock, fixed=fixed)
        if self.year is None and fields == self._usual_order == "Bd":
            return self._most_recent(cells, f"%Y {pattern}", clock)
        cells = f"{self._need_year(example)} " + cells
        return self._parse(cells, f"%Y {pattern}", clock, fixed=fixed)

    def _most_recent(
        self, cells: pl.Series, pattern: str, clock: re.Match[str] | None
    ) -> pl.Series:
        """Give each of syslog's times the latest year that does not put it in the future."""
        tomorrow = datetime.now(UTC) + timedelta(days=1)
        distinct = cells.unique()
        years = [
            self._parse(f"{tomorrow.year - back} " + distinct, pattern, clock, fixed=False)
            for back in range(5)  # Far enough back for 29 February.
        ]
        past = pl.coalesce(pl.when(times <= tomorrow).then(times) for times in years)
        return cells.replace_strict(distinct, pl.select(past).to_series(), return_dtype=TIME)

    def _parse(
        self, cells: pl.Series, pattern: str, clock: re.Match[str] | None, *, fixed: bool
    ) -> pl.Series:
        zone = clock["zone"] if clock else None
        offset = zone if zone and zone[0] in "+-" else None
        if clock:
            pattern += _clock_pattern(clock, fixed=fixed)
            pattern += "%#z" if offset and not fixed else zone or ""
            if clock["fraction"] and clock["fraction"][0] == ",":
                cells = cells.str.replace(r"(:\d\d),", "${1}.")
        times = cells.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
        if not zone:
            return self._localize(times)
        # Matching the offset as plain text is several times faster than parsing it in every row.
        minutes = _minutes_east(offset) if offset and fixed else 0
        return (times.to_physical() - minutes * 60 * 10**6).cast(TIME)

    def _localize(self, times: pl.Series) -> pl.Series:
        if self.time_zone != "UTC":
            times = times.dt.replace_time_zone(
                self.time_zone, ambiguous="earliest", non_existent="null"
            )
        return times.to_physical().cast(TIME)

    def _order_fields(self, fields: str, cells: pl.Series) -> str:
        if "F" not in fields:
            return fields
        if self.day_first is None:
            self.day_first = _shown_order(cells)
        if self.day_first is not None:
            return fields.replace("FS", "dm" if self.day_first else "md")
        if self._usual_order and re.sub("dm|md", "FS", self._usual_order) == fields:
            return self._usual_order
        first, second = _leading_numbers(cells)
        if (first != second).any():
            raise OddflowError(
                f"the date in {cells.filter(first != second)[0][:40]!r} could have its day or its "
                "month first. Pass --day-first or --month-first"
            )
        return fields.replace("FS", "dm")

    def _need_year(self, example: str) -> int:
        if self.year is None:
            raise OddflowError(f"the time {example!r} has no year. Give it with --year")
        return self.year


def refuse_day_numbers(times: pl.Series) -> None:
    """Refuse whole days that passed for seconds: a spreadsheet's count of them, or 20240115."""
    first, last = (micros / 1e6 for micros in extremes(times.to_physical()))
    if _SPREADSHEET_DAYS[0] < first and last < min(first + 400, _SPREADSHEET_DAYS[1]):
        raise OddflowError(
            f"the time {first} looks like a spreadsheet's count of days. "
            "Format the column as a date and time, and save the file again"
        )
    if _RUN_TOGETHER[0] <= first and last <= _RUN_TOGETHER[1]:
        raise OddflowError(
            f"the time {first:.0f} looks like a date alone. Export the log with times of day"
        )


def _leading_numbers(cells: pl.Series) -> list[pl.Series]:
    dates = cells.str.extract_groups(r"^([0-9]{1,2})[-/.] ?([0-9]{1,2})[^0-9]").struct.unnest()
    return [column.cast(pl.Int32) for column in dates]


def _shown_order(cells: pl.Series) -> bool | None:
    """Tell whether the day is first, if some number is too large for a month."""
    days_first, days_second = ((column > 12).sum() for column in _leading_numbers(cells.unique()))
    return None if days_first == days_second else days_first > days_second


def _mostly_like(cells: pl.Series, pattern: str) -> bool:
    return cells.str.contains(pattern).sum() * 2 > len(cells)


def _clock_pattern(clock: re.Match[str], *, fixed: bool) -> str:
    digits = len(clock["fraction"] or ".") - 1
    fraction = f".%{digits}f" if fixed and digits in (3, 6, 9) else "%.f" if digits else ""
    hour = "%I" if clock["half"] else "%H"
    seconds = f":%S{fraction}" if clock["seconds"] else ""
    half = re.sub(r"\w+", "%p", clock["half"] or "")
    return f"{clock['gap']}{hour}:%M{seconds}{half}{clock['space']}"


def _minutes_east(offset: str) -> int:
    digits = offset[1:].replace(":", "").ljust(4, "0")
    return int(f"{offset[0]}1") * (int(digits[:2]) * 60 + int(digits[2:]))


def _from_epoch(numbers: pl.Series) -> pl.Series:
    """Read seconds, milliseconds, microseconds or nanoseconds since 1970, told apart by size."""
    number = pl.col("number")
    scale: float | pl.Expr = 1e6
    if extremes(numbers)[1] >= 1e11:
        scale = pl.when(number < 1e11).then(1e6).when(number < 1e14).then(1e3)
        scale = scale.when(number < 1e17).then(1.0).otherwise(1e-3)
    micros = (number * scale).round().cast(pl.Int64, strict=False)
    return numbers.to_frame("number").select(micros.cast(TIME)).to_series()
