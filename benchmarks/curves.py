"""Coverage, error rates and power of `curve`, `lead`, `gap` and `change_point`, on real text with known paths.

A corpus has 4,800 passages of the addresses, by 60 authors in two groups, over ten years. Each of its 200 new words
takes over the uses of one real word, or with some chance those of another: that share is its true path, and each
author tilts it. Words that stand still or follow the corpus are added to the addresses with their real years.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from common import report
from runs import Rows, addresses, refit, run_all
from scipy import special

import socembed as se
from socembed.datasets.nulls import add_null_words, cut_passages
from socembed.inference.regression import Regression
from socembed.text.tokenizer import tokenize

WORDS, YEARS, AUTHORS, PASSAGES, FIRST_RANK, HABIT = 200, 10, 60, 4800, 100, 0.1
# The share of the second sense, by year and group (0 or 1).
PATHS = {
    "closing gap": lambda year, group: group * (1 - year / (YEARS - 1)),
    "constant gap": lambda year, group: 0.2 + 0.5 * group + 0 * year,
    "still": lambda year, group: 0.5 + 0 * year,
    "lead": lambda year, group: 1.0 * (year >= 4 + 2 * group),
    "together": lambda year, group: 1.0 * (year >= 5) + 0 * group,
    "smooth lead": lambda year, group: special.expit(1.2 * (year - 3.5 - 2 * group)),
    "there and back": lambda year, group: np.sin(np.pi * year / (YEARS - 1)) ** 2 + 0 * group,
}


def planted(kind: str, seed: int) -> tuple[pd.DataFrame, list[str]]:
    rng, texts = np.random.default_rng(seed), cut_passages(addresses(), PASSAGES)["text"]
    tokens = texts.map(tokenize).explode()
    author = np.arange(PASSAGES) * AUTHORS // PASSAGES
    year, group = rng.integers(YEARS, size=PASSAGES), (rng.permutation(AUTHORS) % 2)[author]
    donors = tokens.value_counts().index[FIRST_RANK : FIRST_RANK + 2 * WORDS].to_numpy().reshape(-1, 4)
    donors = pd.Index(rng.permuted(donors, axis=1).ravel())
    at = np.flatnonzero(tokens.isin(donors))
    (word, is_second), passage = np.divmod(donors.get_indexer(tokens.iloc[at]), 2), tokens.index[at]
    habits = rng.uniform(-HABIT, HABIT, (WORDS, AUTHORS))[word, author[passage]]
    share = PATHS[kind](year, group)[passage] + habits
    taken = (rng.random(len(at)) < share) == is_second
    words = [f"word{number}x" for number in range(WORDS)]
    tokens.iloc[at[taken]] = np.array(words)[word[taken]]
    columns = {"year": 2000 + year, "group": np.where(group, "b", "a"), "author": author}
    return pd.DataFrame({"text": tokens.groupby(level=0).agg(list), **columns}), words


def covered(res: se.Results, curves: pd.DataFrame, kind: str) -> float:
    """The true curve is the path, scaled by how far the two senses lie apart along the direction that was found."""
    rates = []
    for word, curve in curves.dropna(subset="estimate").groupby("word"):
        uses = res.uses(word, by="year", width=1).dropna(subset="position")
        paths = [PATHS[kind](rows["year"] - 2000, 1 * (rows["group"] == "b")) for rows in (uses, curve)]
        truth = 0 * paths[1] if kind == "still" else np.polyval(np.polyfit(paths[0], uses["position"], 1), paths[1])
        rates.append(((curve["conf_low"] <= truth) & (truth <= curve["conf_high"])).mean())
    return float(np.mean(rates))


def one_kind(kind: str, seed: int, cluster: str) -> Rows:
    warnings.simplefilter("ignore")
    data, words = planted(kind, seed)
    res, found = refit("text ~ year + group", data, seed, cluster), {}
    if "gap" in kind or kind == "still":
        gaps = res.gap(words, "group", by="year")
        trends = gaps.groupby("word").first()
        found["gap's trend"] = (
            (trends["trend_p_value"] < 0.05) & ((trends["trend"] < 0) | (kind != "closing gap"))
        ).mean()
        found["a year's gap"] = (gaps["p_value"].dropna() < 0.05).mean()
    if "gap" not in kind:
        curves, leads = res.curve(words, "year", group="group"), res.lead(words, "year", group="group")
        truth, measured = 2 * ("lead" in kind), leads.dropna(subset="estimate")
        covers = (measured["conf_low"] <= truth) & (truth <= measured["conf_high"])
        found |= {"moved": (curves["p_value"] < 0.05).mean(), "band covers": covered(res, curves, kind)}
        found |= {"lead found": (leads["p_value"] < 0.05).mean(), "lead covers": covers.mean()}
        found |= {"found and covered": (covers & (measured["conf_low"] > 0)).sum() / WORDS}
        dates = res.change_point(words, "year")
        found |= {f"a {shape}": (dates["shape"] == shape).mean() for shape in ("step", "line")}
        if kind == "together":
            found["dated"] = (dates["estimate"] == 2005).mean()
            found["date covers"] = ((dates["conf_low"] <= 2005) & (dates["conf_high"] >= 2005)).mean()
    return [{"kind": kind, **found}]


def null_words(seed: int) -> Rows:
    """A slope is that of a researcher's own regression of the positions on the year, as estimatr makes it."""
    warnings.simplefilter("ignore")
    data, still, following = add_null_words(addresses(), WORDS // 4, seed)
    sides = np.random.default_rng(seed).permutation(data["president"].nunique()) % 2
    data["side"], rows = np.where(sides[data["president"].factorize()[0]], "a", "b"), []
    res = refit("text ~ year + side", data, seed, "auto")
    for kind, words in {"stands still, real years": still, "follows the corpus": following}.items():
        curves, slopes = res.curve(words, "year").dropna(subset="estimate"), []
        for _, uses in res.uses(words, by="year", width=1).dropna(subset="position").groupby("word"):
            x, president = np.column_stack([np.ones(len(uses)), uses["year"] - 1900]), uses["president"].factorize()[0]
            slope = Regression(x, uses["weight"].to_numpy(), [president]).contrast(
                uses["position"].to_numpy(), np.eye(2)[1:]
            )
            slopes.append(slope.p_value[0])
        found = {
            "moved": (curves.groupby("word")["p_value"].first() < 0.05).mean(),
            "slope": np.mean(np.less(slopes, 0.05)),
        }
        found["band covers"] = ((curves["conf_low"] <= 0) & (curves["conf_high"] >= 0)).mean()
        found["lead found"] = (res.lead(words, "year", group="side")["p_value"] < 0.05).mean()
        found["gap's trend"] = (
            res.gap(words, "side", by="year").groupby("word")["trend_p_value"].first() < 0.05
        ).mean()
        rows.append({"kind": kind, **found})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=int, default=2, help="of each kind")
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--cluster", default="auto")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.corpora)
    rows = run_all(one_kind, [(kind, seed, arguments.cluster) for kind in PATHS for seed in seeds])
    rows = pd.concat([rows, run_all(null_words, [(4 * seeds[0] + i,) for i in range(4)])])
    table = rows.groupby("kind", sort=False).mean()
    print(table.T.round(3).to_string(na_rep=""))

    nulls = [(kind, "gap's trend") for kind in ("constant gap", "still")] + [
        ("still", "a year's gap"),
        ("together", "lead found"),
    ]
    targets = {f"{kind}: {name}, 0.02 to 0.07": (x := table.loc[kind, name], 0.02 <= x <= 0.07) for kind, name in nulls}
    for kind in ("still", "stands still, real years", "follows the corpus"):
        rates = table.loc[kind, ["moved", "slope", "lead found"]].dropna()
        targets |= {f"{kind}: {name}, at most 0.07": (x, x <= 0.07) for name, x in rates.items()}
    targets |= {f"{kind}: the band covers 0.9": (x, x >= 0.9) for kind, x in table["band covers"].dropna().items()}
    for kind, name, least in [("closing gap", "gap's trend", 0.75), ("lead", "found and covered", 0.5)]:
        targets[f"{kind}: {name}, at least {least}"] = (x := table.loc[kind, name], x >= least)
    report(targets)


if __name__ == "__main__":
    main()
