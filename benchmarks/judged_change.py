"""How well `change` agrees with people's judgements of words in two periods, and with known mixes of senses.

Each set is fitted as a table of short texts: with the windows, and with an encoder in each of its spaces. Run it with
--help for the sizes.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import reference_file

import socembed as se
from socembed.contexts.encoder import PROJECTIONS

JUDGED = ["norwegian_1", "norwegian_2", "russian_1", "russian_2"]
ENGLISH, MULTILINGUAL = "google-bert/bert-base-uncased", "google-bert/bert-base-multilingual-cased"
QUICK = {"method": "bbp-paper", "subsample": 1e-4, "epochs": 1, "min_count": 3, "progress": False}  # no test needs it


def judged_set(name: str, n_uses: int) -> tuple[pd.DataFrame, pd.Series]:
    """The uses, with the lemma written in place of each, and how much each word was judged to have changed."""
    uses = pd.read_parquet(reference_file("judged_uses.parquet"))
    uses = uses[uses["set"] == name].sample(frac=1, random_state=0).groupby(["word", "period"]).head(n_uses)
    texts = [f"{use.text[: use.start]}{use.word}{use.text[use.end :]}" for use in uses.itertuples()]
    judged = pd.read_csv(reference_file("judged_change.csv"))
    return uses.assign(text=texts), judged[judged["set"] == name].set_index("word")["change_graded"]


def mixed_set(n_uses: int, n_draws: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """As many uses of a word's commonest sense as of its others, dealt to two periods in unequal shares.

    There is a column of periods for each draw. The truth, by word and draw, is the dissimilarity of the two mixes.
    """
    rng, parts = np.random.default_rng(0), []
    for _, uses in pd.read_parquet(reference_file("coarse_senses.parquet")).groupby("word"):
        uses = uses.sample(frac=1, random_state=0)
        commonest = uses["sense"] == uses["sense"].mode()[0]
        if (~commonest).sum() >= n_uses:
            uses = pd.concat([uses[commonest].head(n_uses), uses[~commonest].head(n_uses)])
            for draw, moved in enumerate(rng.integers(n_uses // 2 + 1, size=n_draws)):
                is_moved = np.append(rng.permutation(n_uses), rng.permutation(n_uses)) < moved
                uses[f"period_{draw}"] = np.repeat([True, False], n_uses) ^ is_moved
            parts.append(uses)
    mixes = pd.concat(parts)
    return mixes, pd.DataFrame({column: dissimilarity(mixes, column) for column in mixes.filter(like="period_")})


def dissimilarity(uses: pd.DataFrame, period: str) -> pd.Series:
    shares = pd.crosstab([uses["word"], uses[period]], uses["sense"], normalize="index")
    return shares.groupby("word").diff().abs().sum(axis=1).groupby("word").sum() / 2


def scores(uses: pd.DataFrame, truths: pd.DataFrame, model: str) -> pd.DataFrame:
    """By the column of periods and the kind of vectors: Spearman's correlation with that column's truth."""
    res, rows = se.fit("text ~ 1", uses[["text", *truths]], cluster=None, **QUICK), []
    spaces = ["plain", "senses"] if model in PROJECTIONS else ["plain"]
    for name, encoder in {"windows": "windows", **{own: se.Encoder(model, space=own) for own in spaces}}.items():
        res = res.update(encoder=encoder)
        for period, truth in truths.items():
            words = {word: [word] for word in truth.index}
            table = res.update(f". ~ C({period})", progress=False).drift(words=words, progress=False).set_index("word")
            stable = table.loc[truth.index[truth == 0], "p_value"]
            row = {"vectors": name, "period": period, "spearman": table["change"].corr(truth, method="spearman")}
            rows.append(
                row
                | {"words": table["change"].count(), "stable": len(stable), "of them p < .05": (stable < 0.05).sum()}
            )
    return pd.DataFrame(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=[*JUDGED, "mixes"], choices=[*JUDGED, "mixes"])
    parser.add_argument("--uses", type=int, default=30, help="the most uses per word and period")
    parser.add_argument("--draws", type=int, default=12, help="of the mixes")
    parser.add_argument("--projection", type=Path, help=f"what scripts/sense_projection.py made of {MULTILINGUAL}")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", se.SocembedWarning)  # that the corpora are small
    if arguments.projection:
        PROJECTIONS[MULTILINGUAL] = arguments.projection
    for name in arguments.sets:
        if name == "mixes":
            found = scores(*mixed_set(arguments.uses, arguments.draws), ENGLISH)
            by_draw = found.pivot(index="period", columns="vectors", values="spearman")
            gain = by_draw["senses"] - by_draw["plain"]
            print(f"\nThe projection gains {gain.mean():.3f} (SE {gain.sem():.3f}), in {(gain > 0).sum()} draws")
        else:
            uses, truth = judged_set(name, arguments.uses)
            found = scores(uses, truth.to_frame("period"), MULTILINGUAL)
        means = found.groupby("vectors", sort=False).mean(numeric_only=True)
        print(f"\n{name}\n{means.round(2).to_string()}", flush=True)
