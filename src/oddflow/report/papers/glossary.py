"""The terms that a reader needs for each paper's tables."""

_RATES = {
    "Recall": "The share of attacks that are flagged.",
    "False alarm rate": "The share of normal rows that are flagged.",
    "Sound protocol": "Every step is fitted on training rows alone, and tested on other rows.",
}

GLOSSARIES = {
    "nndv": {
        "NNDV": "Nearest-neighbour distance variance. With d the distance from a row to its p-th "
        "neighbour, it is the mean squared difference between the row's d and that of each of its "
        "k nearest normal rows. A row with a high NNDV is flagged as an attack.",
        "k": "How many of the nearest rows a row is compared with.",
        "p": "Which neighbour's distance is measured: 1 is the nearest, 11 the eleventh.",
        "k-NN": "The vote of the k nearest labelled rows.",
        "Always normal": "Flags nothing. Its accuracy is the share of normal rows.",
        "SDMR": "Keeps the columns whose mean weight exceeds the standard deviation of the means.",
        **_RATES,
    },
    "ekmc": {
        "EKMC": "Ensemble of k-NN using MetaCost: SDMR, then principal components (PCA), then "
        "MetaCost over k-NN.",
        "k-NN": "The vote of the k nearest labelled rows.",
        "SDMR": "Weighs each column in seven ways, and keeps those whose mean weight exceeds the "
        "standard deviation of the means.",
        "MetaCost": "Averages a classifier over ten resamples, and gives the verdict of least "
        "expected cost.",
        "ERCRTV, GAA-ADS": "Earlier methods that the paper compares with. ERCRTV is a vote of "
        "trees on the columns that correlation-based feature selection (CFS) keeps.",
        **_RATES,
    },
}
