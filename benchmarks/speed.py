"""Time the way from the Hansard file to its summary, against an earlier release and against gensim, in one run.

Each contender has fresh processes. Ours pay for their imports, and find their loops compiled by an earlier one;
gensim is timed on training alone, from the same tokens. The earlier release is taken from this repository's history.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import ROOT, Stopwatch, checked_out, hansard, in_fresh_process, men_score, peak_gb, reference_file, report

FORMULA, RELEASE, ROUNDS = "text ~ C(decade) + party", "98a6867", 3
HANSARD = "hansard_1935_2012.parquet"


def file_to_table(source: Path) -> dict[str, float]:
    """With the package in `source`: the seconds in each stage of the progress bars, and in all."""
    sys.path.insert(0, str(source))
    begun = {"Importing": time.perf_counter()}
    import socembed as se
    from socembed import results

    with results.progress_bar(False) as progress:  # the releases keep its class in different places
        type(progress).stage = lambda _, name, until: begun.setdefault(name, time.perf_counter())
    res = se.fit(FORMULA, reference_file(HANSARD), cluster="person_id", device="cpu", progress=False)
    str(res.summary(progress=False))
    times = [*begun.values(), time.perf_counter()]
    return dict(zip(begun, np.diff(times), strict=True)) | {"In all": times[-1] - times[0], "Peak GB": peak_gb()}


def other_calls() -> dict[str, float]:
    """What follows a fit, and the plain call without `cluster=`."""
    import socembed as se

    watch = Stopwatch()
    res = se.fit(FORMULA, reference_file(HANSARD), cluster="person_id", device="cpu", progress=False)
    with watch("summary"):
        res.summary(progress=False)
    with watch("first vectors"):  # trains them
        vectors = res.vectors()
    with watch("testing the other words"):  # the summary's are remembered
        res.drift(top=None, progress=False)
    with watch("update to two cluster columns"):
        two_way = res.update(cluster=["person_id", "year"])
    with watch("its summary"):
        two_way.summary(progress=False)
    with watch("a placebo of 20 labellings"):
        res.placebo("party", n=20, progress=False)
    for name, data in {"Hansard": reference_file(HANSARD), "addresses": se.datasets.load_sotu()}.items():
        with watch(f"{name}: the plain call and its summary"):
            res = se.fit("text ~ decade + party", data, device="cpu", progress=False)
            res.summary(progress=False)
        with watch(f"{name}: a plain save"), tempfile.TemporaryDirectory() as folder:
            res.save(Path(folder, "model"))
    return watch.seconds | {"MEN": men_score(vectors)}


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
    with (watch := Stopwatch())("training"):
        model.train(pieces, total_examples=len(pieces), epochs=5)
    return watch.seconds | {"MEN": men_score(pd.DataFrame(model.wv.vectors, index=model.wv.index_to_key))}


def main() -> None:
    reference_file(HANSARD)
    with checked_out(RELEASE) as released:
        sources = {"now": ROOT, RELEASE: released}
        rounds = [
            {name: in_fresh_process(file_to_table, path) for name, path in sources.items()} for _ in range(1 + ROUNDS)
        ]
    stages = pd.concat(map(pd.DataFrame, rounds[1:])).groupby(level=0, sort=False).median()  # the first compiles
    others, gensim = in_fresh_process(other_calls), in_fresh_process(run_gensim)
    print(f"Seconds from file to table, medians of {ROUNDS} runs\n{stages.round(2).to_string(na_rep='')}\n")
    print(pd.DataFrame({"socembed": others, "gensim": gensim}).round(2).to_string(na_rep=""))
    seconds, peak = stages.loc[["In all", "Peak GB"], "now"]
    slower, faster = seconds / stages.loc["In all", RELEASE], gensim["training"] / seconds
    print(f"\nFile to table is {faster:.1f} times faster than gensim's training; the aim is 8.")
    to_vectors = seconds - others["summary"] + others["first vectors"]
    print(f"File to trained vectors is {gensim['training'] / to_vectors:.1f} times faster.")
    report(
        {
            f"file to table, time over that of {RELEASE}, at most 1.25": (slower, slower <= 1.25),
            "peak memory in GB, under 3": (peak, peak < 3),
            "MEN score, at least 0.47": (others["MEN"], others["MEN"] >= 0.47),
        }
    )


if __name__ == "__main__":
    main()
