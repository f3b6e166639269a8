"""One indicator as people write it, and its one spelling. Everything works on whole columns."""

import ipaddress
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import unquote

import polars as pl

from oddflow.kernels.parallel import run_blocks
from oddflow.net.addresses import IPV4, canonical_address
from oddflow.net.domains import parse_domain

TYPE = pl.Enum(["address", "range", "domain", "url", "fingerprint"])
# The `value` of a URL is its host. Its `path` ends in "?" if it had a query, which is not kept.
PARTS = pl.Schema({"type": TYPE, "value": pl.String(), "port": pl.Int32(), "path": pl.String()})

IPV4_AS_IPV6 = 0xFFFF << 32

_LABEL = r"[a-z0-9_][a-z0-9_-]*"
DOMAIN = rf"^(?:{_LABEL}\.)+(?:[a-z]{{2,}}|xn--[a-z0-9-]+)$"
_BLOCK_ROWS = 100_000
_LONGEST_NAME, _LONGEST_TEXT = 253, 8_192
# MD5 as in JA3, SHA-1 and SHA-256 as in certificates, and JA4.
_FINGERPRINT = (
    r"^(?:[0-9a-f]{32}|[0-9a-f]{40}|[0-9a-f]{64}|[tqd][0-9a-z]{9}_[0-9a-f]{12}_[0-9a-f]{12})$"
)
_FANGS = {
    f"{left}{word}{right}": meant
    for left, right in ("[]", "()", "{}")
    for word, meant in {".": ".", "dot": ".", ":": ":", "://": "://", "/": "/"}.items()
} | {" [.] ": ".", " [dot] ": ".", " (dot) ": ".", "\\.": "."}
DEFANGED = r"(?i)[\[({](?:\.|dot|:|://|/)[\])}]|\\\.|\bhxxps?:"
_DECORATION = "\"'`<>()*|^!,;.\u201c\u201d\u2018\u2019\u200b \t"

_TEXT, _VALUE = pl.col("text"), pl.col("value")


def refanged(text: pl.Expr) -> pl.Expr:
    """Undo the changes that keep a value from being a link, such as ``evil[.]example``."""
    return text.str.replace_many(_FANGS, ascii_case_insensitive=True, leftmost=True)


def classify(texts: pl.DataFrame) -> pl.DataFrame:
    """Add the columns of PARTS for each `text`, with no type if it is no indicator.

    The rows come back in another order.

    >>> texts = pl.DataFrame({"text": ["hxxps://me:pw@Evil[.]example:8443/a%20b?key=1"]})
    >>> classify(texts).select(PARTS.names()).row(0)
    ('url', 'evil.example', 8443, '/a b?')
    """
    return pl.concat(run_blocks(_classified, list(texts.iter_slices(_BLOCK_ROWS)) or [texts]))


def _classified(texts: pl.DataFrame) -> pl.DataFrame:
    # Nearly every line of a long list is a bare address or name, and needs no more than this.
    typed = texts.with_columns(type=_host_type(_TEXT))
    plain = typed.drop_nulls("type").with_columns(value="text")
    others = typed.filter(pl.col("type").is_null())
    parts = [texts.clear().with_columns(PARTS.to_frame()), plain]
    return pl.concat([*parts, _taken_apart(others)] if len(others) else parts, how="diagonal")


def spelled_out() -> pl.Expr:
    """Put the parts of an indicator together again."""
    is_bracketed = _VALUE.str.contains(":") & pl.any_horizontal(
        pl.col("port", "path").is_not_null()
    )
    host = pl.when(is_bracketed).then("[" + _VALUE + "]").otherwise(_VALUE)
    port, path = ":" + pl.col("port").cast(pl.String), pl.col("path").str.strip_suffix("?")
    return pl.concat_str(host, port, path, ignore_nulls=True)


def with_port(host: str, port: str | int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _host_type(host: pl.Expr) -> pl.Expr:
    is_name = host.str.contains(DOMAIN) & (host.str.len_bytes() <= _LONGEST_NAME)
    return (
        pl.when(host.str.contains(IPV4)).then(_type("address")).when(is_name).then(_type("domain"))
    )


def _type(name: str) -> pl.Expr:
    return pl.lit(name, TYPE)


def _taken_apart(texts: pl.DataFrame) -> pl.DataFrame:
    text = _amended(texts["text"], DEFANGED, refanged).str.strip_chars(_DECORATION)
    has_scheme = text.str.contains(r"^[A-Za-z]+://")
    if has_scheme.any():
        text = text.str.splitn("://", 2).struct[1].zip_with(has_scheme, text)
    text = _amended(text, r"^[^/]*[?#]", lambda text: text.str.replace(r"([?#])", "/${1}"))
    authority, path = text.str.splitn("/", 2).struct.unnest()
    if has_scheme.any():  # Without one, it is a mail address.
        bare = _amended(authority, "@", lambda text: text.str.replace("^.*@", ""))
        authority = bare.zip_with(has_scheme, authority)
    host, port = _host_and_port(authority.str.to_lowercase())
    host = host.alias("value")

    kind = host.to_frame().select(_host_type(_VALUE)).to_series()
    if len(odd := kind.is_null().arg_true()):
        respelled = _odd_hosts(host.gather(odd))
        host, kind = host.scatter(odd, respelled["value"]), kind.scatter(odd, respelled["type"])
    is_address, is_host = kind == "address", kind.is_in(["address", "domain"]).fill_null(False)
    is_range = ~has_scheme & is_address & port.is_null() & path.str.contains(r"^[0-9.]+$")
    is_url = (has_scheme | path.is_not_null()) & ~is_range.fill_null(False)
    is_bad = (is_url & ~is_host) | (port > 65_535) | (text.str.len_bytes() > _LONGEST_TEXT)
    if is_range.any():
        is_bad |= _is_bad_range(host + "/" + path, is_range)
    return texts.with_columns(
        type=pl.when(is_bad).then(None).when(is_range).then(_type("range"))
        .when(is_url).then(_type("url")).otherwise(kind),
        value=pl.when(is_range).then(host + "/" + path).otherwise(host),
        port=port,
        path=pl.when(is_url).then(_url_path("/" + path.fill_null(""))),
    )  # fmt: skip


def _is_bad_range(texts: pl.Series, is_range: pl.Series) -> pl.Series:
    doubtful = texts.filter(is_range & ~texts.str.contains(r"/(?:[12]?[0-9]|3[0-2])$")).unique()
    return texts.is_in([text for text in doubtful if not bounds(text)])


def _host_and_port(authority: pl.Series) -> tuple[pl.Series, pl.Series]:
    if not authority.str.contains(":", literal=True).any():
        return authority.str.strip_chars("."), pl.Series(dtype=pl.Int32).clear(len(authority))
    # A bare IPv6 address also ends in a colon and digits.
    marked = _amended(authority, r"\]:[0-9]{1,5}$", lambda text: text.str.replace(r"\]:", "]\n"))
    marked = _amended(
        marked, r"^[^:]*:[0-9]{1,5}$", lambda text: text.str.replace(":", "\n", literal=True)
    )
    host, port = marked.str.splitn("\n", 2).struct.unnest()
    return host.str.strip_chars("."), port.cast(pl.Int32, strict=False)


def _odd_hosts(hosts: pl.Series) -> pl.DataFrame:
    """Read fingerprints, spans of addresses, and hosts that have another spelling."""
    hosts = _amended(
        hosts,
        r"^(?:[0-9a-f]{2}:){15,}[0-9a-f]{2}$",
        lambda text: text.str.replace_all(":", "", literal=True),
    )
    hosts = _respelled(
        hosts,
        r"^[0-9]+(?:\.[0-9]+){3}$|^\[?[0-9a-f]*:[0-9a-f.]*:[0-9a-f:.]*\]?$",
        canonical_address,
    )
    hosts = _respelled(hosts, r"[^\x00-\x7f].*\.|\..*[^\x00-\x7f]", parse_domain)
    hosts = _respelled(hosts, r"^[0-9.]+-[0-9.]+$", lambda span: span if bounds(span) else None)
    kind = pl.coalesce(
        _host_type(_VALUE),
        pl.when(_VALUE.str.contains(_FINGERPRINT)).then(_type("fingerprint")),
        pl.when(_VALUE.str.contains(r"^[0-9.]+-[0-9.]+$")).then(_type("range")),
        pl.when(_VALUE.str.contains(r"^[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*$")).then(_type("address")),
    )
    return hosts.to_frame().with_columns(type=kind)


def _url_path(paths: pl.Series) -> pl.Series:
    paths = _amended(paths, r"#", lambda text: text.str.replace(r"#.*", ""))
    paths = _amended(paths, r"\?", lambda text: text.str.splitn("?", 2).struct[0] + "?")
    return unescaped(paths)


def unescaped(paths: pl.Series) -> pl.Series:
    """Undo the escapes in paths, as some sensors do and others do not."""
    return _respelled(paths, r"%[0-9A-Fa-f]{2}", unquote)


def bounds(text: str) -> tuple[int, int] | None:
    """Give the first and last address of a range, as IPv6 numbers.

    >>> bounds("::/127"), bounds("10.0.0.9-10.0.0.1"), bounds("10.0.0.0/33")
    ((0, 1), None, None)
    """
    with suppress(ValueError):
        if "-" in text:
            first, last = map(ipaddress.ip_address, text.split("-"))
        else:
            network = ipaddress.ip_network(text, strict=False)
            first, last = network[0], network[-1]
        shift = IPV4_AS_IPV6 if first.version == 4 else 0
        return (int(first) + shift, int(last) + shift) if int(first) <= int(last) else None
    return None


def _amended(texts: pl.Series, pattern: str, change: Callable[[pl.Expr], pl.Expr]) -> pl.Series:
    """Change only the texts that need it: finding a pattern is much cheaper than replacing it."""
    if not len(rows := texts.str.contains(pattern).arg_true()):
        return texts
    return texts.clone().scatter(
        rows, texts.gather(rows).to_frame().select(change(pl.first())).to_series()
    )


def _respelled(texts: pl.Series, pattern: str, rule: Callable[[str], str | None]) -> pl.Series:
    rows = texts.str.contains(pattern).arg_true()
    changed = pl.Series(map(rule, texts.gather(rows)), dtype=pl.String)
    return texts.clone().scatter(rows, changed) if len(rows) else texts
