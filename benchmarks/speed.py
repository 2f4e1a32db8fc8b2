"""Time `fit` and `summary` on the Hansard file against gensim's skip-gram training, in one run.

Each contender has a fresh process. Ours pays for its imports, and finds its loops compiled by an earlier one;
gensim is timed on training alone, from the same tokens.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from common import Stopwatch, hansard, in_fresh_process, men_score, peak_gb, reference_file, report

FORMULA = "text ~ C(decade) + party"


def compile_loops() -> dict[str, float]:
    import socembed as se

    res = se.fit(FORMULA, hansard().iloc[::40], cluster="person_id", device="cpu", progress=False)
    res.summary(top=200, progress=False)
    res.placebo("party", n=2, top=20, progress=False)
    res.update(cluster=["person_id", "year"]).summary(top=50, progress=False)
    return {}


def run_socembed() -> dict[str, float]:
    speeches, watch = hansard(), Stopwatch()
    with watch("fit"):
        import socembed as se

        res = se.fit(FORMULA, speeches, cluster="person_id", device="cpu", progress=False)
    with watch("summary"):
        res.summary(progress=False)
    with watch("first vectors"):  # solves the words' deviations
        vectors = res.vectors()
    figures = {"peak_gb": peak_gb(), "men": men_score(vectors)}
    with watch("the other words"):  # the summary's are remembered
        res.drift(top=None, progress=False)
    from socembed.design.documents import repeats_in

    with watch("update"):
        two_way = res.update(cluster=["person_id", "year"])
    with watch("two-way summary"):
        two_way.summary(progress=False)
    with watch("placebo"):
        res.placebo("party", n=20, progress=False)
    with watch("copies"):
        repeats_in(res._tests.documents.corpus, "once")
    return watch.seconds | figures


def run_stages() -> dict[str, float]:
    """Where the time goes, by the progress bar's stages, in a process that has fitted a model before."""
    import time

    import socembed as se
    from socembed._compute.progress import Progress

    speeches, begun = hansard(), {}
    Progress.stage = lambda _, name, until: begun.update({name: time.perf_counter()})
    for rows in (speeches.iloc[::40], speeches):
        start = time.perf_counter()
        se.fit(FORMULA, rows, cluster="person_id", device="cpu", progress=False)
    ends = [*list(begun.values())[1:], time.perf_counter()]
    return dict(zip(begun, np.diff([start, *ends]), strict=True))


def run_plain_call() -> dict[str, float]:
    """From the file to the summary with no `cluster=`, and a save. The addresses take the rule's check of the texts."""
    import socembed as se
    from socembed.drift.clustering import with_clusters

    watch, corpora = Stopwatch(), {"Hansard": reference_file("hansard_1935_2012.parquet")}
    for name, data in (corpora | {"addresses": se.datasets.load_sotu()}).items():

        def timed_choice(*arguments: Any, name: str = name) -> Any:
            with watch(f"{name}: choosing"):
                return with_clusters(*arguments)

        with watch(f"{name}: file to table"), mock.patch("socembed.api.with_clusters", timed_choice):
            res = se.fit("text ~ decade + party", data, device="cpu", progress=False)
            res.summary(progress=False)
        with watch(f"{name}: save"), tempfile.TemporaryDirectory() as folder:
            res.save(Path(folder, "model"))
    return watch.seconds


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
    with (watch := Stopwatch())("fit"):
        model.train(pieces, total_examples=len(pieces), epochs=5)
    return watch.seconds | {"men": men_score(pd.DataFrame(model.wv.vectors, index=model.wv.index_to_key))}


def main() -> None:
    reference_file("hansard_1935_2012.parquet")
    _, ours, stages, gensim = map(in_fresh_process, (compile_loops, run_socembed, run_stages, run_gensim))
    plain = in_fresh_process(run_plain_call)
    print(pd.DataFrame({"socembed": ours, "gensim": gensim}).round(3).to_string(na_rep=""))
    print(f"\nA second fit in one process: {sum(stages.values()):.1f} s")
    print(pd.Series(stages).round(1).to_string())
    print(
        f"With its first vectors, the fit is {gensim['fit'] / (ours['fit'] + ours['first vectors']):.1f} times faster."
    )
    print(f"\nThe plain call\n{pd.Series(plain).round(1).to_string()}")
    choosing = max(
        plain[f"{name}: choosing"] / (plain[f"{name}: file to table"] - plain[f"{name}: choosing"])
        for name in ("Hansard", "addresses")
    )
    speedup, summary = gensim["fit"] / ours["fit"], ours["summary"] / gensim["fit"]
    whole = (ours["summary"] + ours["the other words"]) / gensim["fit"]
    placebo, two_way = (ours[name] / ours["summary"] for name in ("placebo", "two-way summary"))
    update, search = ours["update"] / ours["fit"], ours["copies"] / (ours["fit"] - ours["copies"])
    report(
        {
            "times faster than gensim, at least 8": (speedup, speedup >= 8),
            "MEN score, at least 0.47": (ours["men"], ours["men"] >= 0.47),
            "peak memory in GB, under 3": (ours["peak_gb"], ours["peak_gb"] < 3),
            "summary's time over gensim's, at most 0.05": (summary, summary <= 0.05),
            "time to test all words over gensim's, at most 0.25": (whole, whole <= 0.25),
            "a placebo of 20 labellings, in summaries, at most 5": (placebo, placebo <= 5),
            "summary's time with two cluster columns over one's, at most 2": (two_way, two_way <= 2),
            "update(cluster=)'s time over the fit's, under 0.05": (update, update < 0.05),
            "search for copies over the rest of the fit, at most 0.1": (search, search <= 0.1),
            "what choosing clusters adds to the time from file to table, at most 0.2": (choosing, choosing <= 0.2),
        }
    )


if __name__ == "__main__":
    main()
