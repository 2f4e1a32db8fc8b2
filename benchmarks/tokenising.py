"""Time the tokenising of Hansard against the last commit that folded nothing, in fresh processes of one run."""

import sys
from pathlib import Path

import pandas as pd
from common import ROOT, Stopwatch, checked_out, hansard, in_fresh_process, report

BEFORE, ROUNDS = "ea3b0cf", 7


def reading(source: Path) -> dict[str, float]:
    sys.path.insert(0, str(source))
    from socembed._compute.progress import Progress
    from socembed.text.corpus import TextOptions, build_corpus, ready_for_tests
    from socembed.text.originals import Originals

    speeches, watch = hansard(), Stopwatch()
    with watch("tokenising"):
        corpus, has_words = build_corpus(Originals(speeches["text"]), TextOptions(), Progress())
    with watch("finding other spellings"):
        ready_for_tests(corpus, speeches[has_words].drop(columns="text"), True)
    return watch.seconds


def main() -> None:
    with checked_out(BEFORE) as before:
        sources = {"now": ROOT, "before": before}
        rounds = [{name: in_fresh_process(reading, path) for name, path in sources.items()} for _ in range(1 + ROUNDS)]
    seconds = pd.concat(map(pd.DataFrame, rounds[1:])).groupby(level=0, sort=False).median()  # the first compiles
    print(seconds.round(2).to_string())
    ratio = seconds.loc["tokenising", "now"] / seconds.loc["tokenising", "before"]
    report({f"tokenising, time over that of {BEFORE}, at most 1.1": (ratio, ratio <= 1.1)})


if __name__ == "__main__":
    main()
