"""`anova` on short texts: error rates under random labels, the share of variance there, and the time for 3,000 answers.

An answer is a run of words from the addresses, of about 20 words and very unequal length. `--encoder` repeats the error
rates with a model.
"""

import argparse
import tempfile
import time
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from common import in_fresh_process, peak_gb, report
from runs import Rows, addresses, run_all

import socembed as se

MINILM, LABELS = "sentence-transformers/all-MiniLM-L6-v2", 5
SETTINGS = ["plain", "unequal weights", "three per person", "three times as long", "three answers in one"]


@cache
def words() -> list[str]:
    return " ".join(addresses()["text"]).split()


def answers(n: int, setting: str, rng: np.random.Generator) -> pd.DataFrame:
    """`label0` is the one that goes with length. A person's answers come from one stretch, and share all labels."""
    each = 3 if setting == "three per person" else 1
    person, turn = np.divmod(np.arange(n), each)
    labels = {f"label{i}": rng.permutation(person[-1] + 1)[person] % 2 for i in range(LABELS)}
    lengths = rng.lognormal(np.log(16), 0.7, (n, 3)).clip(2, 50).astype(int)
    starts = 150 * rng.permutation(len(words()) // 150 - 1)[: 3 * n].reshape(n, 3)[person]
    starts += 50 * turn[:, None]
    n_runs = 1 + 2 * labels["label0"] * (setting == "three answers in one")
    lengths *= 1 + 2 * labels["label0"][:, None] * (setting == "three times as long")
    texts = [
        " ".join(
            word for start, length in zip(row[:k], sizes, strict=False) for word in words()[start : start + length]
        )
        for row, sizes, k in zip(starts, lengths, n_runs, strict=True)
    ]
    # The weights go with the content, as those of a survey do: here with the age of the passage.
    weight = rng.lognormal(starts[:, 0] / len(words()), 0.7) if setting == "unequal weights" else np.ones(n)
    return pd.DataFrame({"text": texts, "person": person, "weight": weight, **labels})


def some_surveys(n: int, setting: str, encoder: str, seed: int, n_surveys: int) -> Rows:
    warnings.simplefilter("ignore")
    rng, rows = np.random.default_rng([seed, n, SETTINGS.index(setting)]), []
    terms = ["label0"] if setting in SETTINGS[3:] else [f"label{i}" for i in range(LABELS)]
    options = {"method": "bbp-paper", "epochs": 1, "dim": 4, "encoder": encoder.replace("--", "/"), "progress": False}
    for _ in range(n_surveys // len(terms)):
        res = se.fit(f"text ~ {' + '.join(terms)}", answers(n, setting, rng), weights="weight", **options)
        found = res.anova(progress=False).assign(answers=n, setting=setting)
        rows += found[["answers", "setting", "estimate", "p_value"]].to_dict("records")
    return rows


def timed(path: str, with_socembed: bool) -> dict[str, float]:
    """Both pay for importing and loading the model. The plain way is sentence-transformers': batches of 32, sorted."""
    start = time.perf_counter()
    if with_socembed:
        se.fit("text ~ label0 + label1", path, weights="weight", encoder=MINILM, progress=False).anova(progress=False)
        return {"seconds": time.perf_counter() - start, "GB": peak_gb()}
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(MINILM), AutoModel.from_pretrained(MINILM)
    texts = sorted(pd.read_csv(path)["text"], key=len)
    for first in range(0, len(texts), 32):
        batch = tokenizer(texts[first : first + 32], padding=True, truncation=True, max_length=256, return_tensors="pt")
        with torch.inference_mode():
            (model(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(dim=1)
    return {"seconds": time.perf_counter() - start}


def speed() -> dict[str, tuple[float, bool]]:
    """Medians of three fresh processes, after one that compiles the loops and fetches the model."""
    with tempfile.TemporaryDirectory() as folder:
        answers(3000, "unequal weights", np.random.default_rng(0)).to_csv(path := Path(folder, "answers.csv"))
        runs = [[in_fresh_process(timed, str(path), ours) for ours in (True, False)] for _ in range(4)][1:]
    ours, plain = (pd.DataFrame(side).median() for side in zip(*runs, strict=True))
    print(f"File to anova(): {ours['seconds']:.1f} s. The model alone: {plain['seconds']:.1f} s.")
    ratio = ours["seconds"] / plain["seconds"]
    return {"time over the model's, at most 1.3": (ratio, ratio <= 1.3), "GB, under 2": (ours["GB"], ours["GB"] < 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labellings", type=int, default=400, help="in each cell; 0 measures only the time")
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--encoder", default="windows")
    parser.add_argument("--answers", type=int, nargs="+", help="these sizes only, and not the time")
    arguments = parser.parse_args()
    targets, sizes = ({}, arguments.answers) if arguments.answers else (speed(), (100, 300, 3000))
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.labellings // 50)
    name = arguments.encoder.replace("/", "--")  # it names a file too
    if tasks := [(n, setting, name, seed, 50) for n in sizes for setting in SETTINGS for seed in seeds]:
        rows = run_all(some_surveys, tasks)
        rows = rows.assign(**{"p < .05": rows["p_value"] < 0.05})
        table = rows.groupby(["setting", "answers"], sort=False)[["p < .05", "estimate"]].mean().unstack()
        print(table.round(4).to_string(), f"Without a p-value: {rows['p_value'].isna().sum()}", sep="\n")
        for (setting, n), rate in table["p < .05"].stack().items():
            targets[f"{setting}, {n}: 0.02 to 0.07 of p-values are under .05"] = (rate, 0.02 <= rate <= 0.07)
    report(targets)


if __name__ == "__main__":
    main()
