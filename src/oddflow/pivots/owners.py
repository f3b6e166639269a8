"""Who owns an address, and where it is, from MMDB files that the user supplies."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from oddflow.errors import OddflowError
from oddflow.storage.atomic import StrPath


class Owners:
    """Reads the layouts of MaxMind, DB-IP and IPinfo. Some give owners and countries apart."""

    def __init__(self, paths: Iterable[StrPath]) -> None:
        try:
            import maxminddb
        except ImportError:
            raise OddflowError(
                "reading an MMDB file needs an extra. Run: pip install 'oddflow[mmdb]'"
            ) from None
        self._damage = maxminddb.InvalidDatabaseError
        self._readers = {}
        for path in paths:
            try:
                self._readers[path] = maxminddb.open_database(path)
            except (self._damage, ValueError, TypeError):
                raise _not_readable(path) from None

    def describe(self, address: str) -> str | None:
        """Give all that is known, as in "AS64500 Example Hosting, NL"."""
        record: dict[str, Any] = {}
        for path, reader in self._readers.items():
            try:
                with suppress(ValueError):  # It is no address, or the file has no IPv6.
                    found = reader.get(address)
                    record |= found if isinstance(found, dict) else {}
            except self._damage:
                raise _not_readable(path) from None
        number = _first(record, "autonomous_system_number", "asn")
        name = _first(record, "autonomous_system_organization", "as_name", "organization", "isp")
        country = _first(record, "country_code", "country", "registered_country")
        owner = [number and f"AS{str(number).removeprefix('AS')}", name]
        country = country.get("iso_code") if isinstance(country, dict) else country
        parts = " ".join(map(str, filter(None, owner))), country
        return ", ".join(map(str, filter(None, parts))) or None


def _first(record: dict[str, Any], *names: str) -> Any:
    return next(filter(None, map(record.get, names)), None)


def _not_readable(path: StrPath) -> OddflowError:
    return OddflowError(f"{path} is not an MMDB file, or is damaged. Give the unpacked .mmdb file.")
