"""A small made-up flow table, with text, gaps, and attacks of three KDD families."""

import numpy as np
import polars as pl

# Label: share of rows, usual bytes, usual connections, services.
_KINDS = {
    "normal": (0.6, 500, 4, ["http", "dns", "smtp"]),
    "neptune": (0.15, 1, 200, ["http", "private"]),
    "smurf": (0.1, 1000, 400, ["echo"]),
    "satan": (0.1, 5, 10, ["private", "dns"]),
    "guess_passwd": (0.05, 150, 2, ["telnet", "smtp"]),
}


def labeled_flows(n_rows=400, seed=0):
    random = np.random.default_rng(seed)
    parts = []
    for label, (share, size, count, services) in _KINDS.items():
        rows = round(share * n_rows)
        columns = {
            "bytes": (size * random.lognormal(0, 1, rows)).round(),
            "connections": (count * random.lognormal(0, 0.7, rows)).round(),
            "duration": np.where(random.random(rows) < 0.1, np.nan, random.random(rows).round(3)),
            "service": random.choice(services, rows),
            "label": label,
        }
        parts.append(pl.DataFrame(columns, nan_to_null=True))
    table = pl.concat(parts)
    return table[random.permutation(table.height)]
