"""What a million indicators add to a scan: `python -m benchmarks.scan.indicators [COUNT]`."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import ODDFLOW, Result, Timing, main, time_command
from oddflow.synthetic.example import example
from oddflow.synthetic.zeek import write_zeek_logs


def lists(count):
    """Give made-up lists, of which nothing occurs in the logs."""
    numbers = pl.Series(np.random.default_rng(0).permutation(count))
    octets = [(numbers // 256**place % 256).cast(pl.String) for place in range(3)]
    addresses = "21." + octets[2] + "." + octets[1] + "." + octets[0]
    domains = "host-" + numbers.hash().cast(pl.String) + ".test"
    ranges, urls = addresses + "/32", "http://" + domains + "/a/gate.php"
    mixed = pl.concat([addresses[: count * 2 // 5], domains[: count * 2 // 5]])
    mixed = pl.concat([mixed, ranges[: count // 10], urls[: count // 10]]).shuffle(0)
    return {
        "addresses": ("", addresses),
        "a hosts file": ("", "0.0.0.0 " + domains),
        "40% addresses, 40% domains, 10% ranges, 10% URLs": ("", mixed),
        "URLs": ("", urls),
        "Zeek's format": (
            "#fields\tindicator\tindicator_type\tmeta.source\n",
            domains + "\tIntel::DOMAIN\tfeed",
        ),
        "CSV": ('"dst_ip","dst_port","malware"\n', '"' + addresses + '","443","Bot"'),
        "STIX": ("", '{"type":"indicator","pattern":"[domain-name:value = \'' + domains + "']\"}"),
        "MISP": ("", '{"type":"domain","to_ids":true,"value":"' + domains + '"}'),
    }


def results():
    count = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    with tempfile.TemporaryDirectory() as folder:
        logs, path = write_zeek_logs(Path(folder, "logs"), example().tuesday), Path(folder, "list")
        alone = time_command([ODDFLOW, "scan", logs])
        for name, (header, lines) in lists(count).items():
            path.write_text(header + lines.str.join("\n").item())
            both = time_command([ODDFLOW, "scan", logs, "--intel", path])
            added = Timing(both.seconds - alone.seconds, both.megabytes - alone.megabytes)
            what = f"Added to `scan` by {count:,} indicators"
            yield Result(what, name, added, beside={"the scan alone": alone})


if __name__ == "__main__":
    main(results)
