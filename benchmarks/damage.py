"""A footer, or misread letters, in one random half of the addresses: neither is a change of meaning."""

import argparse
import itertools

import numpy as np
from common import report
from runs import Rows, addresses, refit, run_all

from socembed.datasets.nulls import cut_passages, misread_letters

FOOTER = (
    "This record is provided by the national office for public information and may be used without charge for "
    "education or research under the general terms of service"
)
LIMITS = {"footer": 0.07, "random": 0.08, "systematic": 0.08}


def damaged(kind: str, seed: int) -> Rows:
    """The footer ends 60% of one half of 6,000 passages. In the addresses, 3% of one half's letters are misread."""
    rng = np.random.default_rng(seed)
    data = cut_passages(addresses(), 6000) if kind == "footer" else addresses()[["text"]].copy()
    data["half"] = rng.permutation(len(data)) < len(data) // 2
    if kind == "footer":
        data.loc[data["half"] & (rng.random(len(data)) < 0.6), "text"] += f" {FOOTER}"
    else:
        data.loc[data["half"], "text"] = misread_letters(data["text"][data["half"]], 0.03, kind == "systematic", seed)
    table = refit("text ~ half", data, seed, "auto").drift(progress=False).dropna(subset="p_value")
    found = table.loc[table["significant"], "word"]
    rates = {"p<.05": (table["p_value"] < 0.05).mean(), "significant": len(found)}
    return [{"damage": kind, **rates, "of the footer": found.isin(FOOTER.lower().split()).sum() * (kind == "footer")}]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5, 6])
    by_kind = run_all(damaged, itertools.product(LIMITS, parser.parse_args().seeds)).groupby("damage")
    print(by_kind.agg(["mean", "sem"]).round(4).to_string())
    rates, n_words = by_kind["p<.05"].mean(), by_kind["of the footer"].sum()["footer"]
    targets = {f"{kind}: p < .05 at most {most}": (rates[kind], rates[kind] <= most) for kind, most in LIMITS.items()}
    report(targets | {"significant words of the footer, none": (n_words, n_words == 0)})


if __name__ == "__main__":
    main()
