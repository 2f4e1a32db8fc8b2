"""Error rates, coverage and power of `gap`, `trajectory`, `change_point`, `association` and `contrast_neighbors`.

The corpora are those of `simulate_history`, clustered by speaker and year. Where the truth is not zero, an interval
should cover the estimate's mean over the words and corpora. With the Hansard file, each call is also timed.
"""

import argparse
import os
import time

import pandas as pd
from common import hansard, report
from runs import Rows, run_all

import socembed as se
from socembed.datasets.simulation import STEP_YEAR, simulate_history

COPIES = 6
ATTRIBUTES = (["law0", "law1", "law2"], ["farm0", "farm1", "farm2"])


def one_corpus(seed: int) -> Rows:
    options = {"method": "bbp-paper", "dim": 12, "epochs": 1, "subsample": None, "seed": seed, "progress": False}
    res = se.fit("text ~ C(period) + bloc", simulate_history(COPIES, seed), cluster=["speaker", "year"], **options)
    by_speaker, rows = res.update(cluster="speaker"), []

    def intervals(name: str, table: pd.DataFrame, truth: float | None = None) -> None:
        for level, row in enumerate(table[["estimate", "conf_low", "conf_high"]].dropna().to_dict("records")):
            rows.append({"interval": name, "level": level, "truth": truth, **row})

    for copy in range(COPIES):
        for kind in ("still", "apart", "closing"):
            gap = res.gap(f"{kind}{copy}", "bloc", by="year")
            falls = gap["trend"][0] < 0 or kind != "closing"
            rows.append({"rate": f"gap's trend, {kind}", "hit": gap["trend_p_value"][0] < 0.05 and falls})
            gap = by_speaker.gap(f"{kind}{copy}", "bloc", by="period")
            intervals(f"gap, {kind}", gap, 0 if kind == "still" else None)
        for kind in ("still", "follower", "step", "ramp"):
            row = res.change_point(f"{kind}{copy}", "year").iloc[0]
            rows.append({"rate": f"change point, {kind}", "hit": row["p_value"] < 0.05})
            if kind in ("step", "ramp"):
                rows.append({"rate": f"a line fits as well, {kind}", "hit": row["shape"] in ("line", "unclear")})
            if kind == "step":
                rows.append({"rate": "dated within a year", "hit": abs(row["estimate"] - STEP_YEAR) <= 1})
                intervals("date", row.to_frame().T, STEP_YEAR)
        for kind in ("follower", "ramp"):
            path = by_speaker.trajectory(f"{kind}{copy}", "period")[1:]
            intervals(f"trajectory, {kind}", path, 0 if kind == "follower" else None)
        near = res.contrast_neighbors(f"still{copy}", "bloc")
        rows.append({"rate": "any neighbour differs, still", "hit": (near["p_adjusted"] < 0.05).any()})
        other = (copy + 2) % COPIES
        for kind in ("still", "ramp") if copy % 2 == 0 else ("still",):
            found = res.association(([f"{kind}{copy}"], [f"still{other}"]), ATTRIBUTES, by="period")
            intervals(f"association, {kind}", found, 0 if kind == "still" else None)
    return rows


def times_on_hansard() -> dict[str, float]:
    """Each call's time over the fit's. Compiled code is loaded first, by the same calls for another word."""
    speeches, axis = hansard(), (["army", "navy", "war"], ["health", "welfare", "housing"])
    start = time.perf_counter()
    res = se.fit("text ~ C(decade) + party", speeches, cluster=["person_id", "year"], progress=False)
    fit, parties = time.perf_counter() - start, ("Conservative", "Labour")
    calls = {
        "gap": lambda word: res.gap(word, "party", by="decade", between=parties),
        "curve": lambda word: res.curve(word, "year"),
        "trajectory": lambda word: res.trajectory(word, "decade"),
        "change_point": lambda word: res.change_point(word, "year"),
        "project": lambda word: res.project([word], axis, by="decade"),
        "association": lambda word: res.association(([word], ["peace"]), axis, by="decade"),
        "contrast_neighbors": lambda word: res.contrast_neighbors(word, "party", between=parties),
        "score_documents": lambda word: res.score_documents(axis, around=word),
    }
    for call in calls.values():
        call("freedom")
    ratios = {}
    for name, call in calls.items():
        start = time.perf_counter()
        call("security")
        ratios[name] = (time.perf_counter() - start) / fit
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1)
    arguments = parser.parse_args()
    rows = run_all(one_corpus, [(arguments.first_seed + i,) for i in range(arguments.corpora)])
    rates = rows.dropna(subset="rate").groupby("rate")["hit"].mean().astype(float)
    rows = rows.dropna(subset="interval")
    truth = rows["truth"].fillna(rows.groupby(["interval", "level"])["estimate"].transform("mean"))
    covers = truth.between(rows["conf_low"], rows["conf_high"]).groupby(rows["interval"]).mean()
    print(rates.round(3).to_string(), covers.round(3).to_string(), sep="\n\n")

    nulls = ["gap's trend, still", "gap's trend, apart", "change point, still", "change point, follower"]
    nulls += ["any neighbour differs, still"]
    targets = {f"{name}, at most 0.07": (rates[name], rates[name] <= 0.07) for name in nulls}
    for name in ("gap's trend, closing", "dated within a year", "a line fits as well, ramp"):
        targets[f"{name}, at least 0.8"] = (rates[name], rates[name] >= 0.8)
    targets |= {f"{name} covers at least 0.9": (rate, rate >= 0.9) for name, rate in covers.items()}
    if os.environ.get("SOCEMBED_REFERENCE_DATA"):
        targets |= {f"{name}'s time over the fit's, under 0.1": (x, x < 0.1) for name, x in times_on_hansard().items()}
    report(targets)


if __name__ == "__main__":
    main()
