"""How well `change` agrees with people's judgements of words in two periods, and with known mixes of senses.

Each set is fitted as a table of short texts, with the windows and with an encoder. Run it with --help for the sizes.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from common import reference_file
from scipy.spatial.distance import jensenshannon

import socembed as se

JUDGED = ["norwegian_1", "norwegian_2", "russian_1", "russian_2"]


def judged_set(name: str, n_uses: int) -> tuple[pd.DataFrame, pd.Series]:
    """The uses, with the lemma written in place of each, and how much each word was judged to have changed."""
    uses = pd.read_parquet(reference_file("judged_uses.parquet"))
    uses = uses[uses["set"] == name].sample(frac=1, random_state=0).groupby(["word", "period"]).head(n_uses)
    texts = [f"{use.text[: use.start]}{use.word}{use.text[use.end :]}" for use in uses.itertuples()]
    judged = pd.read_csv(reference_file("judged_change.csv"))
    return uses.assign(text=texts), judged[judged["set"] == name].set_index("word")["change_graded"]


def mixed_set(n_uses: int) -> tuple[pd.DataFrame, pd.Series]:
    """Two periods in which each word's commonest sense has random shares, and the distance between those mixes."""
    rng, parts, distances = np.random.default_rng(0), [], {}
    for word, uses in pd.read_parquet(reference_file("coarse_senses.parquet")).groupby("word"):
        uses = uses.sample(frac=1, random_state=0)
        commonest = uses["sense"] == uses["sense"].mode()[0]
        main, others = uses[commonest], uses[~commonest]
        n = min(n_uses, len(main) // 2)
        first, second = rng.integers(0, min(n, len(others) // 2) + 1, 2)  # uses of the other senses
        parts.append(pd.concat([others[:first], main[: n - first]]).assign(period=1))
        parts.append(pd.concat([others[first : first + second], main[n : 2 * n - second]]).assign(period=2))
        distances[word] = jensenshannon([first, n - first], [second, n - second])
    return pd.concat(parts), pd.Series(distances)


def scores(uses: pd.DataFrame, truth: pd.Series, encoder: str) -> list[dict[str, object]]:
    options = {"method": "bbp-paper", "subsample": 1e-4, "epochs": 1}  # the test does not use the training
    res = se.fit("text ~ C(period)", uses[["text", "period"]], min_count=3, progress=False, **options)
    rows = []
    for name in ("windows", encoder):
        table = res.update(encoder=name).drift(words={word: [word] for word in truth.index}, progress=False)
        table = table.set_index("word").dropna(subset="change").assign(truth=truth)
        stable = table[table["truth"] == 0]
        rows.append(
            {
                "encoder": name,
                "words": len(table),
                "spearman": table["change"].corr(table["truth"], method="spearman"),
                "stable": len(stable),
                "stable with p < .05": (stable["p_value"] < 0.05).sum(),
            }
        )
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=[*JUDGED, "mixes"], choices=[*JUDGED, "mixes"])
    parser.add_argument("--uses", type=int, default=50, help="the most uses per word and period")
    parser.add_argument("--multilingual", default="google-bert/bert-base-multilingual-cased", help="for judged sets")
    parser.add_argument("--english", default="google-bert/bert-base-uncased", help="for the mixes")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", se.SocembedWarning)  # that the corpora are small
    for name in arguments.sets:
        if name == "mixes":
            found = scores(*mixed_set(arguments.uses), arguments.english)
        else:
            found = scores(*judged_set(name, arguments.uses), arguments.multilingual)
        print(f"\n{name}\n{pd.DataFrame(found).round(2).to_string(index=False)}", flush=True)
