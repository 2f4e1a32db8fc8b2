"""The search for copies: which planted ones it catches, what it joins in real corpora, and what it spares the test."""

import os
from collections.abc import Iterable
from unittest import mock

import numpy as np
import pandas as pd
from common import hansard, report
from runs import Rows, addresses, refit, run_all

import socembed as se
from socembed._compute.kernels import offsets
from socembed._compute.progress import Progress
from socembed.datasets.nulls import add_form_letters
from socembed.text import copies
from socembed.text.corpus import TextOptions, build_corpus
from socembed.text.originals import Originals
from socembed.text.stream import TokenStream

CHOSEN = "chosen"
RULES = {
    CHOSEN: {"MIN_SHARE": copies.MIN_SHARE},
    **{f"share {share}": {"MIN_SHARE": share} for share in (0.3, 0.5, 0.6)},
    **{f"{runs} runs": {"MIN_SHARED_RUNS": runs} for runs in (0, 20)},
    "0 runs, 5 tokens": {"MIN_SHARED_RUNS": 0, "MIN_TOKENS": 5},
}
# Each kind's range of lengths, new tokens before and after the text, and share of its words changed.
KINDS = {
    "exact copy": ((20, 300), 0, 0, 0),
    "tweet, another link": ((20, 30), 0, 3, 0),
    "tweet, RT @name": ((20, 30), 2, 0, 0),
    "tweet, RT @name and link": ((20, 30), 2, 3, 0),
    "letter, greeting and signature": ((50, 300), 4, 6, 0),
    "letter, 3% changed": ((50, 300), 0, 0, 0.03),
    "letter, 5% changed": ((50, 300), 0, 0, 0.05),
    "letter, greeting, signature and 5%": ((50, 300), 4, 6, 0.05),
}
N_PAIRS, LARGE_SET = 1000, 10_000


def tokens_of(data: pd.DataFrame) -> TokenStream:
    return build_corpus(Originals(data["text"]), TextOptions(), Progress())[0].tokens


def variants(source: TokenStream, kind: str, n: int, rng: np.random.Generator) -> list[np.ndarray]:
    """A random passage, and `n` versions of it that are each altered on their own."""
    lengths, before, after, changed = KINDS[kind]
    length = rng.integers(*lengths, endpoint=True)
    start = rng.integers(len(source.ids) - length)
    texts = [source.ids[start : start + length]]
    for _ in range(n):
        text = rng.integers(source.n_words, size=before + length + after)
        kept = rng.permutation(length)[round(changed * length) :]
        text[before + kept] = texts[0][kept]
        texts.append(text)
    return texts


def stream_of(texts: Iterable[np.ndarray], n_words: int) -> TokenStream:
    texts = list(texts)
    return TokenStream(np.concatenate(texts), offsets(np.array([len(text) for text in texts])), n_words)


def under_each_rule(tokens: TokenStream) -> dict[str, np.ndarray]:
    found = {}
    for rule, constants in RULES.items():
        with mock.patch.multiple(copies, **constants):
            found[rule] = copies.find_copies(tokens, np.arange(tokens.n_documents))
    return found


def share_caught(source: TokenStream, kind: str, both_altered: bool, rng: np.random.Generator) -> dict[str, float]:
    """Of pairs: a passage and a version of it, or two versions without their original."""
    pairs = [variants(source, kind, 1 + both_altered, rng)[-2:] for _ in range(N_PAIRS)]
    found = under_each_rule(stream_of((text for pair in pairs for text in pair), source.n_words))
    return {rule: np.mean(firsts[::2] == firsts[1::2]) for rule, firsts in found.items()}


def form_letters(seed: int) -> Rows:
    res = refit("text ~ half", add_form_letters(addresses(), n_passages=6000, share=0.3, seed=seed), seed)
    tables = {
        name: res.update(duplicates=name).drift(words=res.vocab[seed % 2 : 1000 : 2]) for name in ("once", "keep")
    }
    return [
        {"duplicates": name, "p<.05": (table["p_value"].dropna() < 0.05).mean(), "found": table["significant"].sum()}
        for name, table in tables.items()
    ]


def main() -> None:
    rng, targets = np.random.default_rng(1), {}
    source = tokens_of(se.datasets.load_sotu())
    for both_altered, title in enumerate(["a text and a version of it", "two versions of a text"]):
        caught = pd.DataFrame({kind: share_caught(source, kind, bool(both_altered), rng) for kind in KINDS}).T
        print(f"\nShare caught: {title}\n{caught.round(3).to_string()}")
        if not both_altered:
            targets |= {f"{kind}, caught at least 0.98": (rate, rate >= 0.98) for kind, rate in caught[CHOSEN].items()}
    for kind in ("tweet, RT @name and link", "letter, greeting, signature and 5%"):
        versions = stream_of(variants(source, kind, LARGE_SET, rng)[1:], source.n_words)
        firsts = copies.find_copies(versions, np.arange(LARGE_SET))
        n_sets = len(np.unique(firsts))
        targets[f"{LARGE_SET:,} versions ({kind}), one set"] = (n_sets, n_sets == 1)

    corpora = {"State of the Union": source}
    if os.environ.get("SOCEMBED_REFERENCE_DATA"):
        corpora["Hansard"] = tokens_of(hansard())
    else:
        print("\nHansard is skipped: SOCEMBED_REFERENCE_DATA is not set.")
    for name, tokens in corpora.items():
        sizes = {rule: np.bincount(firsts) for rule, firsts in under_each_rule(tokens).items()}
        joined = pd.DataFrame(
            {rule: [size[size > 1].sum(), (size > 1).sum(), size.max()] for rule, size in sizes.items()},
            index=["documents joined", "sets", "largest set"],
        )
        print(f"\n{name}, {tokens.n_documents:,} documents\n{joined.to_string()}")
        share = joined.loc["documents joined", CHOSEN] / tokens.n_documents
        targets[f"{name}, share of documents joined at most 0.02"] = (share, share <= 0.02)
    rates = run_all(form_letters, [(seed,) for seed in range(1, 7)]).groupby("duplicates").agg(["mean", "sem"])
    print(f"\n30% of one group's documents are form letters\n{rates.round(4).to_string()}")
    rate = rates.loc["once", ("p<.05", "mean")]
    targets["with form letters, p < .05 at most 0.07"] = (rate, rate <= 0.07)
    report(targets)


if __name__ == "__main__":
    main()
