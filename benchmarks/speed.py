"""Time `fit` and `summary` on the Hansard file against gensim's skip-gram training, in one run.

Each contender has a fresh process. Ours pays for its imports and for compiling its loops, as on first use;
gensim is timed on training alone, from the same tokens.
"""

import sys
import time

import numpy as np
import pandas as pd
from common import hansard, in_fresh_process, men_score, peak_gb, reference_file, report

FORMULA = "text ~ C(decade) + party"


def run_socembed(cluster: str | None) -> dict[str, float]:
    speeches = hansard()
    start = time.perf_counter()
    import socembed as se

    res = se.fit(FORMULA, speeches, cluster=cluster, device="cpu", progress=False)
    fitted = time.perf_counter()
    res.summary()
    times = {"train_s": fitted - start, "summary_s": time.perf_counter() - fitted}
    figures = times | {"peak_gb": peak_gb(), "men": men_score(res.vectors()), "words": len(res.vocab)}
    if cluster is not None:  # the summary's words are remembered, so its time counts too
        resumed = time.perf_counter()
        res.drift(top=None)
        figures |= {"all_words_s": times["summary_s"] + time.perf_counter() - resumed, "all_words_gb": peak_gb()}
        resumed = time.perf_counter()
        res.update(cluster=[cluster, "year"]).summary()
        figures["two_way_summary_s"] = time.perf_counter() - resumed
    else:
        for name, change in {"update_s": {"cluster": "person_id"}, "copies_s": {"duplicates": "once"}}.items():
            resumed = time.perf_counter()
            res.update(**change)
            figures[name] = time.perf_counter() - resumed
    return figures


def run_stages() -> dict[str, float]:
    """Where the time goes, by the progress bar's stages, in a process that has fitted a model before."""
    import socembed as se
    from socembed.runtime.progress import Progress

    speeches, begun = hansard(), {}
    Progress.stage = lambda _, name, until: begun.update({name: time.perf_counter()})
    for _ in range(2):
        start = time.perf_counter()
        se.fit(FORMULA, speeches, device="cpu", progress=False)
    ends = [*list(begun.values())[1:], time.perf_counter()]
    return dict(zip(begun, np.diff([start, *ends]), strict=True))


def run_gensim() -> dict[str, float]:
    from gensim.models import Word2Vec
    from gensim.models.word2vec import MAX_WORDS_IN_BATCH

    from socembed.text.tokenizer import tokenize

    # gensim would ignore whatever lies past its limit in a long speech.
    speeches = [list(map(sys.intern, tokenize(text))) for text in hansard()["text"]]
    pieces = [s[i : i + MAX_WORDS_IN_BATCH] for s in speeches for i in range(0, len(s), MAX_WORDS_IN_BATCH)]
    model = Word2Vec(
        vector_size=100, window=3, shrink_windows=False, negative=6, min_count=10, sample=1e-4, sg=1, workers=2
    )
    model.build_vocab(pieces)
    start = time.perf_counter()
    model.train(pieces, total_examples=len(pieces), epochs=5)
    seconds = time.perf_counter() - start
    vectors = pd.DataFrame(model.wv.vectors, index=model.wv.index_to_key)
    return {"train_s": seconds, "men": men_score(vectors), "words": len(vectors)}


def main() -> None:
    reference_file("hansard_1935_2012.parquet")
    runs = {"socembed": in_fresh_process(run_socembed, None)}
    runs["socembed, cluster=person_id"] = in_fresh_process(run_socembed, "person_id")
    gensim, stages = in_fresh_process(run_gensim), pd.Series(in_fresh_process(run_stages))
    print(pd.DataFrame({**runs, "gensim": gensim}).T.round(3).to_string())
    print(f"\nA second fit in one process: {stages.sum():.1f} s, {gensim['train_s'] / stages.sum():.1f} times faster")
    print(stages.round(1).to_string())
    ours = pd.DataFrame(runs).T
    speedup, gap = gensim["train_s"] / ours["train_s"].max(), ours["men"].min() - gensim["men"]
    peak, summary = ours["peak_gb"].max(), ours["summary_s"].max() / gensim["train_s"]
    whole, whole_peak = ours["all_words_s"].max() / gensim["train_s"], ours["all_words_gb"].max()
    update = ours["update_s"].max() / stages.sum()
    search = ours["copies_s"].max() / (stages.sum() - ours["copies_s"].max())
    two_way = (ours["two_way_summary_s"] / ours["summary_s"]).max()
    report(
        {
            "times faster than gensim, at least 5": (speedup, speedup >= 5),
            "MEN score less gensim's, at least -0.01": (gap, gap >= -0.01),
            "peak memory in GB, under 4": (peak, peak < 4),
            "summary's time over gensim's, at most 0.25": (summary, summary <= 0.25),
            "update(cluster=)'s time over a second fit's, under 0.05": (update, update < 0.05),
            "search for copies over the rest of a second fit, at most 0.1": (search, search <= 0.1),
            "summary's time with two cluster columns over one's, at most 2": (two_way, two_way <= 2),
            "time to test all words over gensim's, at most 1": (whole, whole <= 1),
            "peak memory when testing all words, under 8": (whole_peak, whole_peak < 8),
        }
    )


if __name__ == "__main__":
    main()
