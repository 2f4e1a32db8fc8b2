"""What training gains over the warm start in held-out likelihood, with one process and with two."""

import warnings

import numpy as np
import pandas as pd
from common import report
from scipy import special

import socembed as se
from socembed._compute.kernels import offsets
from socembed.models.pairs import NegativeSampler
from socembed.text.count_vectors import count_pairs
from socembed.text.stream import TokenStream, subsample
from socembed.text.tokenizer import tokenize


def held_out_likelihood(res: se.Results, addresses: pd.DataFrame) -> float:
    """Per word pair, at the posterior means, with the expected loss of its six negatives."""
    index, contexts, total, n_pairs = pd.Index(res.vocab), res._embedding.posterior.context_mean, 0.0, 0.0
    rates = NegativeSampler.from_counts(res._embedding.vocabulary.counts, 0.75, 6).rates
    for party, texts in addresses.groupby("party")["text"]:
        documents = [ids[ids >= 0].astype(np.int32) for ids in map(index.get_indexer, texts.map(tokenize))]
        stream = TokenStream(np.concatenate(documents), offsets(np.array(list(map(len, documents)))), len(index))
        counts = count_pairs(subsample(stream, 1e-4, np.random.default_rng(0)), 3)
        scores = res.vectors({"party": party}).to_numpy(np.float32)[counts.word] @ contexts.T
        observed = scores[np.repeat(np.arange(counts.n_rows), np.diff(counts.indptr)), counts.context]
        total += counts.count @ special.log_expit(observed) + counts.row_totals @ (special.log_expit(-scores) @ rates)
        n_pairs += counts.row_totals.sum()
    return total / n_pairs


def main() -> None:
    addresses = se.datasets.load_sotu().query("party in ['Democratic', 'Republican']")
    held_out = addresses.iloc[::8]
    runs = {"warm start": {"epochs": 1, "learning_rate": 1e-12}, "one": {}, "two": {"devices": 2}}
    scores = {}
    for name, options in runs.items():
        # Deviations are pinned near zero: their Newton steps would hide a fault in the training before them.
        options |= {"deviation_sd": 1e-3, "device": "cpu", "progress": False}
        with warnings.catch_warnings(action="ignore", category=se.SocembedWarning):
            res = se.fit("text ~ party", addresses.drop(held_out.index), **options)
        scores[name] = held_out_likelihood(res, held_out)
        print(f"{name}: {scores[name]:.4f} per pair, {res.glance()['epochs'].item()} epochs")
    ratio = (scores["two"] - scores["warm start"]) / (scores["one"] - scores["warm start"])
    report({"gain of two processes over that of one, within 10%": (ratio, abs(ratio - 1) <= 0.1)})


if __name__ == "__main__":
    main()
