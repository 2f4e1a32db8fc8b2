"""The fits behind some fixtures, and the questions whose answers are recorded beside them.

As a script it writes into the current folder. Commit 98a6867 wrote `release-0.1*`, each in the lowest format version
that could hold it. A fixture is never written again.
"""

import contextlib
import json
import sys
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import socembed as se

DAMAGE = ["see https://t.co/x now", "one<br />two &lt; three", "C++ costs $100", "it=E2=80=99s <b>law0</b>"]
FOOTER = "this message is for the named reader only and may not be passed on to any other person at all"
SMALL = {"dim": 4, "min_count": 5, "subsample": None, "epochs": 4, "progress": False}
# `bloc` and `desk` have spreadsheets' errors, and `bloc` and `era` have levels that differ only in case.
UNTIDY = {"formula": "text ~ bloc", "cluster": "desk", "stopwords": ["C++"], "phrases": ["$100"], **SMALL}


def corpus():
    """Each author has a party and a favourite word. 'cell' goes with law in party a, and with farms in b."""
    rng, rows = np.random.default_rng(0), []
    for row in range(120):
        author, words = row % 24, []
        for topic in rng.choice(["sea", "farm", "law"], 10):
            sentence = [f"{topic}{i}" for i in rng.integers(0, 6, 6)]
            sentence[1] = f"art{author // 2 % 6}"
            if topic == ["law", "farm"][author % 2]:
                sentence[3] = "cell"
            words += sentence
        words.insert(30, DAMAGE[row // 2 % 4])
        rows.append(
            {
                "text": " ".join(words + [FOOTER] * (row % 6 == 0)),
                "party": "ab"[author % 2],
                "era": str(rng.choice(["early", "late", "Late"])),
                "author": f"author {author}",
                "year": int(rng.integers(1990, 2010)),
                "sex": "fm"[author // 2 % 2],
                "bloc": str(rng.choice(["left", "Left", "right", "#N/A"])),
                "desk": "#REF!" if row % 20 == 0 else f"desk {row % 20}",
            }
        )
    return pd.DataFrame(rows)


def answers(res, with_texts):
    tables = {"vectors": res.vectors(), "vectors at b": res.vectors({"party": "b"})}
    tables["data"] = res.data.filter(["party", "era", "author", "sex"])
    tables["drift"] = res.drift().sort_values(["term", "word"])[["term", "word", "p_value"]]
    if with_texts:
        tables["examples"] = res.examples("cell", at={"party": "a"})[["row", "passage"]]
    return {name: {str(column): own.tolist() for column, own in table.items()} for name, table in tables.items()}


def stopped_fit(n_epochs, **arguments):
    """Leaves a checkpoint after so many epochs."""
    from socembed._compute.checkpoint import Checkpoint

    def save_and_stop(self, state, save=Checkpoint.save):
        save(self, state)
        if state and len(state["losses"]) == n_epochs:
            raise InterruptedError

    patch = mock.patch.multiple(Checkpoint, save=save_and_stop, due=True)
    with patch, contextlib.suppress(InterruptedError):
        se.fit(**arguments)


def recorded(name, res, with_texts, **options):
    """Saves the model, and gives its answers: as loaded, and as fitted."""
    res.save(f"{name}.socembed", **options)
    return {name: {"loaded": answers(se.load(f"{name}.socembed"), with_texts), "fitted": answers(res, True)}}


def write_release(data):
    res = se.fit("text ~ party + era", data, cluster=["author", "year"], **SMALL)
    found = recorded("release-0.1", res, True, columns=["sex"])
    found |= recorded("release-0.1-without-texts", res, False, corpus=False)
    res = se.fit(data=data, **UNTIDY)
    res.save("release-0.1-untidy.socembed")
    res.save("release-0.1-untidy-without-texts.socembed", corpus=False)
    stopped_fit(2, data=data, checkpoint="release-0.1-half-trained.checkpoint", **UNTIDY)
    untidy = {"losses": res.diagnostics()["value"].tolist(), "vectors": res.vectors().to_numpy().tolist()}
    return found | {"untidy": untidy | {"words": res.vectors().index.tolist()}}


def write_version_4(data):
    res = se.fit("text ~ party + era", data, **SMALL)
    found = recorded("version-4", res, False)
    found |= recorded("version-4-with-texts", res, True, corpus=True, columns=["sex"])
    return found | {"clusters": res.clusters}


def with_weights(data):
    """One row in 40 has a weight of zero."""
    return data.assign(w=(data.index % 40 > 0) * (1 + data.index % 7))


def write_version_6(data):
    res = se.fit("text ~ party + era", with_weights(data), weights="w", **SMALL)
    found = recorded("version-6", res, False) | recorded("version-6-with-texts", res, True, corpus=True)
    return found | {"anova": res.anova()["p_value"].tolist()}


def in_two_ways(data):
    """Party b types a cedilla, a gender sign and "to-day", and a dash stands for no era."""
    ways = {"a": " na\u021bie W\u00e4hler:innen today", "b": " na\u0163ie W\u00e4hler*innen to-day"}
    return data.assign(text=data["text"] + data["party"].map(ways), era=data["era"].mask(data.index == 5, "-"))


def write_version_7(data):
    res = se.fit("text ~ party + era", in_two_ways(data), **SMALL)
    senses = res.senses("cell")
    sheet = senses.sample(40)
    coded = senses.label(sheet.assign(label=np.where(sheet["passage"].str.contains(r"\]\] law"), "law", "farm")))
    found = recorded("version-7", res, False) | recorded("version-7-with-texts", res, True, corpus=True)
    return found | {"shares": coded.shares("party")["estimate"].tolist()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    corpus().to_csv("formats.csv", index=False, lineterminator="\n")
    writers = {"release-0.1": write_release, "version-4": write_version_4, "version-6": write_version_6}
    writers["version-7"] = write_version_7
    found = writers[sys.argv[1]](corpus())
    Path(f"{sys.argv[1]}.json").write_text(json.dumps(found) + "\n")
