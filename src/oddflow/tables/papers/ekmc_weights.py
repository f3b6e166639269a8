"""The EKMC paper's Tables 1 and 2: the seven weights, and the features that SDMR keeps."""

from collections.abc import Sequence

import polars as pl

from oddflow.tables.estimators.ekmc.sdmr import SDMR
from oddflow.tables.papers.ekmc_data import DataSet, apply_sdmr
from oddflow.tables.papers.tables import Row, Table

_PAPER_SELECTIONS = {"NSL-KDD": (0.278831, 15), "UNSW-NB15": (0.184325, 11)}
_REMARKS = {
    "NSL-KDD": "The printed chi-squared of dst_host_diff_srv_rate repeats the cell above it.",
    "UNSW-NB15": "The paper does not say which rows it used; the testing file does not match.",
}


def weight_tables(data_sets: Sequence[DataSet]) -> list[Table]:
    """Weigh the first file of each set as the paper did, and as `SDMR` does by default."""
    tables, selections = [], []
    for number, data in enumerate(data_sets, start=1):
        paper, first = data.printed_weights, slice(data.n_first_rows)
        columns, y = data.table[paper["feature"].to_list()], data.is_attack[first]
        as_paper = SDMR(nominal_correlation="codes").fit(columns[first], y)
        sound = SDMR().fit(data.features[first], y)
        note = (
            f"On {len(y):,} rows, with text coded by first appearance. Tree importance is that of "
            f"scikit-learn's forest, since the paper's is not described. {_REMARKS[data.name]}"
        )
        title = f"Table {number}: feature weights on {data.name}"
        tables.append(Table(f"table_{number}", title, note, _side_by_side(as_paper, paper)))
        selections += _selections(data, {"ours, as the paper": as_paper, "ours, sound": sound})
    note = (
        "Dropped and added are against the paper's choice. Sound is SDMR's default, without id, "
        "attack_cat or difficulty."
    )
    return [*tables, Table("selection", "The features that SDMR keeps", note, selections, 4)]


def _side_by_side(selector: SDMR, paper: pl.DataFrame) -> list[Row]:
    theirs = paper.with_columns(selected=pl.col("feature").is_in(apply_sdmr(paper)[1]))
    theirs = theirs.select("feature", pl.exclude("feature").name.prefix("paper_"))
    ours: pl.DataFrame = selector.weights_.select(*paper.columns, "selected")
    return ours.join(theirs, on="feature", maintain_order="left").to_dicts()


def _selections(data: DataSet, selectors: dict[str, SDMR]) -> list[Row]:
    choices = {"as printed": apply_sdmr(data.printed_weights)} | {
        name: (selector.threshold_, selector.get_feature_names_out().tolist())
        for name, selector in selectors.items()
    }
    paper_threshold, paper_kept = _PAPER_SELECTIONS[data.name]
    theirs = set(choices["as printed"][1])
    return [
        {"data": data.name, "weights": name, "threshold": threshold, "kept": len(kept)}
        | {"paper_threshold": paper_threshold, "paper_kept": paper_kept}
        | {"dropped": sorted(theirs - set(kept)), "added": sorted(set(kept) - theirs)}
        for name, (threshold, kept) in choices.items()
    ]
