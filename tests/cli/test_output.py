import json
import os

from tests.network import BOB, header, port_scan, rows, start

LIMIT = 50_000_000  # Far above what the command's other files need.
FULL = f"resource.setrlimit(resource.RLIMIT_FSIZE, ({LIMIT}, {LIMIT}))"


def test_unbuffered_output_to_a_full_disk_fails_and_the_alert_comes_again(saved, model, tmp_path):
    log, output = saved(header() + rows(port_scan())), tmp_path / "alerts.jsonl"
    command = ["watch", log, "--model", model, "--once", "--format", "jsonl"]
    with output.open("ab") as file:
        file.truncate(LIMIT - 101)
        os.write(file.fileno(), b"\n")
        for prelude, code in ((FULL, 1), ("", 0)):
            unbuffered = os.environ | {"PYTHONUNBUFFERED": "1"}
            process = start(*command, prelude=prelude, stdout=file, env=unbuffered)
            assert ("error: standard output" in process.communicate()[1]) == bool(code)
            assert process.returncode == code
    with output.open("rb") as file:
        file.seek(LIMIT - 100)
        torn, whole, *_ = file.read().splitlines()
    assert (len(torn), json.loads(whole)["source"]["ip"]) == (100, BOB)
