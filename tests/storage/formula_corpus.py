"""The corpus of the saved models whose formulas tell one version's coding from another's."""

import numpy as np
import pandas as pd

EARLIER = "text ~ I(gov == 1 & female) + I(female + war) + ns(year, df=3) + C(floor(date)) + log(age) + gov %in% war"
TODAY = "text ~ I(gov == 1 & female) + ns(year, df=3) + cut(age, quantile(age, 0:2 / 2)) + is.na(region)"
OPTIONS = {"method": "map", "cluster": "speaker", "dim": 2, "min_count": 5, "subsample": None, "progress": False}
AT = {"gov": 0, "female": False, "year": 1925}


def formula_corpus(n=60):
    rng = np.random.default_rng(0)
    topics = [[f"{topic}{i}" for i in range(4)] for topic in ("sea", "law", "art")]
    texts = [" ".join(word for t in rng.integers(0, 3, 5) for word in rng.choice(topics[t], 8)) for _ in range(n)]
    days = pd.to_datetime(["2019-06-01 12:00", "2020-01-01 00:00", "2020-06-01 12:00", "2020-12-31 21:30"])
    return pd.DataFrame(
        {
            "text": texts,
            "gov": rng.integers(0, 3, n),
            "female": rng.random(n) < 0.5,
            "war": rng.random(n) < 0.5,
            "year": rng.choice([1900, 1901, 1901, 1902, 1902, 1903, 1910, 1950, 1970, 2000], n),
            "date": days[rng.integers(0, 3, n)],
            "local": days[rng.integers(0, 4, n)].tz_localize("Etc/GMT+5"),
            "age": rng.permutation(n) + 20,
            "region": rng.choice(np.array(["north", "south", None]), n),
            "speaker": np.arange(n) % 30,
        }
    )
