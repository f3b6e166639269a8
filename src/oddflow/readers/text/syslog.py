"""The prefix that syslog puts in front of each line, whatever the line's own syntax."""

import re

import polars as pl

from oddflow.readers.text.lines import Lines

_CLOCK = r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?"
_ISO = rf"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}T{_CLOCK}(?:Z|[-+][0-9]{{2}}:?[0-9]{{2}})?"
_TIME = rf"(?:{_ISO}|[A-Z][a-z]{{2}} +[0-9]{{1,2}} (?:[0-9]{{4}} )?{_CLOCK})"
_PRIORITY = "(?:[0-9]+ )?<[0-9]{1,3}>"  # Over TCP, the length may come first.
_HOST = "[0-9_-]*[A-Za-z.:][0-9A-Za-z_.:-]*"
_PROGRAM = r"[0-9A-Za-z_./-]+(?:\[[0-9]*\])?: "
_DATA = r'(?:\[[0-9A-Za-z@._-]+(?: [^ =\]]+="(?:[^"\\]|\\.)*")*\])+'
_RFC_5424 = rf'(?:{_PRIORITY})?1 {_ISO} [^ ]+(?: [^ ="]+){{3}}(?: -| {_DATA})? '
_RFC_3164 = rf"(?:{_PRIORITY})?{_TIME} (?:{_HOST} )?(?:{_PROGRAM})?"
# A relay may put its own prefix in front of the first.
_PREFIX = rf"^(?:{_RFC_5424}|{_RFC_3164}|{_PRIORITY}){{1,2}} *(?:@cee: ?)?"
_TIME_WITHIN = 50  # Characters from the start of the line.


def has_prefix(line: str) -> bool:
    return bool(re.match(_PREFIX, line[:1000]))


def message_of(line: str) -> str:
    return line[found.end() :] if (found := re.match(_PREFIX, line[:1000])) else line


def without_prefixes(lines: Lines, undated: str) -> Lines:
    """Give the messages. Those that match `undated` get the prefix's time as a first cell.

    >>> without_prefixes(Lines.of(b"Mar  4 10:00:01 fw pf[7]: a,b\\n<13>c=d"), "^a").data
    b'Mar  4 10:00:01,a,b\\nc=d\\n'
    """
    texts = lines.texts()
    messages = texts.str.replace(_PREFIX, "")
    if b"#" in lines.data and b"#011" in lines.data:  # As rsyslog writes a tab.
        messages = messages.str.replace_all("#011", "\t", literal=True)
    if (needs_time := messages.str.contains(undated)).any():
        times = texts.str.head(_TIME_WITHIN).str.extract(_TIME, 0).fill_null("")
        cells = pl.when(needs_time).then(times), messages
        messages = pl.select(pl.concat_str(cells, separator=",", ignore_nulls=True)).to_series()
    return Lines.join(messages)
