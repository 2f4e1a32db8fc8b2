"""An encoder's error rate, power, speed and memory, on recent State of the Union addresses with random labels."""

import argparse
import re
import time
import warnings

import numpy as np
import pandas as pd
import torch
import transformers
from common import peak_gb, report

import socembed as se
from socembed.contexts.encoding import Store, encode, excerpts, use_keys, use_ranges

N_ADDRESSES, N_PLANTED, PLANTED_SHARE = 24, 40, 0.5


def fit(data: pd.DataFrame) -> se.Results:
    options = {"method": "bbp-paper", "subsample": 1e-4, "epochs": 1}  # the test does not use the training
    return se.fit("text ~ label", data, cluster="address", progress=False, **options)


def addresses(rng: np.random.Generator) -> pd.DataFrame:
    texts = se.datasets.load_sotu().tail(N_ADDRESSES)["text"].to_numpy()
    labels = rng.permutation(np.resize(["a", "b"], N_ADDRESSES))
    return pd.DataFrame({"text": texts, "label": labels, "address": np.arange(N_ADDRESSES)})


def planted(data: pd.DataFrame, vocabulary: list[str], rng: np.random.Generator) -> tuple[pd.DataFrame, list[str]]:
    """Under one label, some words take over a share of the uses of another word of like frequency."""
    ranked = [word for word in vocabulary[150:500] if word.isalpha()]
    firsts = 2 * rng.choice(len(ranked) // 2, N_PLANTED, replace=False)
    takers = {ranked[first + 1]: ranked[first] for first in firsts}

    def swap(match: re.Match[str]) -> str:
        return takers[match[0].lower()] if rng.random() < PLANTED_SHARE else match[0]

    givers = re.compile(rf"\b(?:{'|'.join(takers)})\b(?!['\u2019])", re.IGNORECASE | re.ASCII)
    texts = [givers.sub(swap, row.text) if row.label == "b" else row.text for row in data.itertuples()]
    return data.assign(text=texts), list(takers.values())


def testing(res: se.Results, words: list[str], model: str, n_labellings: int) -> dict[str, tuple[float, bool]]:
    encoded, top = res.update(encoder=se.Encoder(model, max_uses=150)), 800
    table = encoded.drift(top=top)
    memory = peak_gb()
    print(f"{model}: {table['n'].sum():,} uses of {top} words; mean change {table['change'].mean():.4f}")
    rates = encoded.placebo("label", n=n_labellings, top=top)
    print(rates.round(4).to_string())
    power, windows = ((own.drift(words=words)["p_value"] < 0.05).mean() for own in (encoded, res))
    return {
        "share of p < .05 under random labels, at most 0.065": (rates["rate"][0], rates["rate"][0] <= 0.065),
        f"planted senses with p < .05, at least the windows' {windows:.3f}": (power, power >= windows),
        "peak GB after at least 50,000 uses, under 3": (memory, memory < 3 and table["n"].sum() >= 50_000),
    }


def speed(res: se.Results, model: str, n_uses: int) -> dict[str, tuple[float, bool]]:
    """CPU time for uses of one word, which seldom share a passage, and for those of many words in a few passages."""
    contexts = res.update(encoder=model)._tests.contexts
    encoder, corpus = contexts.encoder, contexts.corpus
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    whole = transformers.AutoModel.from_pretrained(model).eval()

    def ours(keys: np.ndarray) -> float:
        begun = time.process_time()
        encode(encoder, corpus, keys, Store(True), show=False)
        return time.process_time() - begun

    @torch.inference_mode()
    def plain(keys: np.ndarray, size: int) -> float:
        texts = [passage.text for passage in excerpts(corpus, use_ranges(keys), encoder.window)]
        begun = time.process_time()
        for first in range(0, len(texts), size):
            whole(
                **tokenizer(texts[first : first + size], padding=True, return_tensors="pt"), output_hidden_states=True
            )
        return time.process_time() - begun

    ids, targets = corpus.tokens.ids, {}
    cases = {"one word": ids == corpus.vocabulary.index("people"), "the 2,000 most frequent": ids < 2000}
    for case, marked in cases.items():
        positions = np.flatnonzero(marked)[:n_uses]
        keys = use_keys(np.array([positions, positions + 1]))
        ours(keys[:2]), plain(keys[:2], 1)  # loads the weights
        # They take turns, so that a change in the machine's load reaches all three.
        turns = [(ours(part), plain(part, 1), plain(part, 32)) for part in np.split(keys, range(64, len(keys), 64))]
        own, singly, batched = np.sum(turns, axis=0)
        print(f"{model}, {case}: {len(keys) / own:.1f} uses a CPU second, {batched / own:.2f} times batches of 32")
        targets[f"times as fast as a plain loop, for {case}, at least 2"] = (singly / own, singly / own >= 2)
    return targets


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", default=["testing", "speed"], choices=["testing", "speed"])
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2", help="for the tests and memory")
    parser.add_argument("--labellings", type=int, default=10)
    parser.add_argument("--timed-model", default="google-bert/bert-base-uncased")
    parser.add_argument("--timed-uses", type=int, default=128)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "With .* tokens the corpus is too small")
    rng = np.random.default_rng(0)
    data = addresses(rng)
    unchanged, targets = fit(data), {}
    if "testing" in arguments.parts:
        data, words = planted(data, unchanged.vocab, rng)
        targets |= testing(fit(data), words, arguments.model, arguments.labellings)
    if "speed" in arguments.parts:
        targets |= speed(unchanged, arguments.timed_model, arguments.timed_uses)
    report(targets)
