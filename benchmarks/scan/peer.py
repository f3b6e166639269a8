"""The usual notebook: zat reads a Zeek log, and an Isolation Forest ranks its flows."""

import sys

import numpy as np
from pyod.models.iforest import IForest
from zat.log_to_dataframe import LogToDataFrame

if __name__ == "__main__":
    flows = LogToDataFrame().create_dataframe(sys.argv[1])
    columns = flows[["orig_ip_bytes", "resp_ip_bytes", "orig_pkts", "resp_pkts"]].astype(float)
    columns["duration"] = flows["duration"].dt.total_seconds().to_numpy()
    forest = IForest(contamination=0.01, n_jobs=-1, random_state=0)
    flows["score"] = forest.fit(np.log1p(columns.fillna(0).to_numpy())).decision_scores_
    print(flows.nlargest(20, "score").to_csv())
