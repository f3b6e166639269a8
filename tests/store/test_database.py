from contextlib import closing
from dataclasses import dataclass

import pytest

from oddflow.errors import OddflowError
from oddflow.store import schema
from oddflow.store.database import Database, pack, unpack


def test_a_migration_runs_whole_or_not_at_all_and_only_once(tmp_path, monkeypatch):
    def add_table(connection, folder):
        connection.execute("CREATE TABLE extra (number INTEGER)")
        connection.execute("INSERT INTO extra VALUES (?)", [next(numbers)])

    with monkeypatch.context() as later_release:
        later_release.setitem(schema.MIGRATIONS, "add a table", add_table)
        numbers = (1 // 0 for _ in "x")
        with pytest.raises(ZeroDivisionError):
            Database(tmp_path)
        numbers = iter([1, 2])
        for _ in range(2):
            with closing(Database(tmp_path)) as database:
                assert [tuple(row) for row in database.query("SELECT * FROM extra")] == [(1,)]
    with pytest.raises(OddflowError, match="later oddflow"):
        Database(tmp_path)


def test_a_field_that_is_added_later_takes_its_default():
    @dataclass
    class Later:
        kept: tuple[float, ...]
        added: str = "default"

    stored = pack({"kept": [float("inf")], "dropped": 1})
    assert unpack(stored, Later) == Later((float("inf"),))
