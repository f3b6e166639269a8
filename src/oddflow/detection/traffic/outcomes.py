"""Which flows failed, as far as the sensor can tell."""

import polars as pl

from oddflow.detection import tuning
from oddflow.detection.traffic.lookups import NO_SUCH_NAME
from oddflow.net.services import IS_TCP, is_any
from oddflow.net.states import has_no_data

_SILENT = (pl.col("dst_bytes") == 0).fill_null(False)
_WAS_RESET = (
    IS_TCP & (pl.col("dst_bytes") <= 40 * pl.col("dst_packets")) & (pl.col("src_packets") <= 3)
)
# TCP sends data only after it has been answered.
_SENT_DATA = IS_TCP & ~has_no_data("src").fill_null(True)
_REFUSED = is_any("state", "S0", "REJ", "RSTOS0", "SH", NO_SUCH_NAME).fill_null(False)
IS_MIDSTREAM = IS_TCP & pl.col("state").eq_missing("OTH")  # The sensor did not see it open.
FAILED = (_REFUSED | _SILENT | _WAS_RESET.fill_null(False)) & ~(_SILENT & _SENT_DATA)


def with_outcomes(flows: pl.DataFrame) -> pl.DataFrame:
    """Add `failed`, and `one_sided` for the flows of hosts whose replies the sensor misses.

    Sensors differ in what they record, so any one sign of failure is enough. For a one-sided host
    silence proves nothing, and only a connection that never got past its SYN has failed.
    """
    flows = flows.with_columns(failed=FAILED, one_sided=False)
    if flows.select((_SILENT & _SENT_DATA).sum()).item() < tuning.MIN_ONE_SIDED_SERVERS:
        return flows
    hosts = (
        flows.lazy()
        .filter(_SENT_DATA)
        .group_by("src_ip")
        .agg(share=_SILENT.mean(), servers=pl.col("dst_ip").filter(_SILENT).n_unique())
        .filter(
            pl.col("share") >= tuning.MIN_ONE_SIDED_SHARE,
            pl.col("servers") >= tuning.MIN_ONE_SIDED_SERVERS,
        )
        .collect()["src_ip"]
    )
    one_sided = pl.col("src_ip").is_in(hosts.implode())
    is_unknown = one_sided & _SILENT & ~(IS_TCP & _REFUSED)
    return flows.with_columns(failed=pl.col("failed") & ~is_unknown, one_sided=one_sided)
