"""Write the simulated survey again: an experiment on what people think of a wind farm, as a Stata file with labels."""

from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

N, RURAL_IN_SAMPLE, RURAL_IN_POPULATION = 600, 0.5, 0.2
OPENINGS = ["", "", "", "I think", "Honestly,", "To me,", "I suppose", "People say", "Well,", "My guess is that"]
# By topic: a remark is one of the subjects, and one of the predicates.
TOPICS = {
    "money": (
        ["our bills", "electricity prices", "local taxes", "the subsidies", "the costs"],
        ["will go up", "are too high already", "might come down", "are hard to pay", "matter most to families"],
    ),
    "climate": (
        ["clean energy", "cutting emissions", "burning less coal", "renewable power", "acting on the climate"],
        ["is long overdue", "helps our children", "cannot wait", "is the future", "is good for the planet"],
    ),
    "landscape": (
        ["the view", "the countryside", "our valley", "the skyline", "the quiet here"],
        ["would be spoiled", "is why we moved here", "should be left alone", "would never be the same", "is precious"],
    ),
    "wildlife": (
        ["birds", "bats", "the geese", "wild animals", "nesting eagles"],
        ["fly into the blades", "need protecting", "would lose their habitat", "may be driven away", "get hurt"],
    ),
    "work": (
        ["new jobs", "apprenticeships", "building contracts", "wages", "orders for firms"],
        ["would be welcome", "go to outsiders", "keep young people around", "will not last", "could revive the town"],
    ),
}
USUAL = np.array([2, 3, 1.5, 1.5, 2])
TREATED, RURAL = np.array([2.5, 0.7, 1, 1, 1]), np.array([1, 0.6, 3, 1.3, 1])  # factors on a topic's odds; age has none

rng = np.random.default_rng(0)
treatment, rural = rng.permutation(N) % 2, 1 * (rng.random(N) < RURAL_IN_SAMPLE)
answers = []
for odds in USUAL * TREATED ** treatment[:, None] * RURAL ** rural[:, None]:
    topics = rng.choice(list(TOPICS), rng.integers(1, 4), replace=False, p=odds / odds.sum())
    remarks = [" ".join(map(rng.choice, [OPENINGS, *TOPICS[topic]])).strip() for topic in topics]
    answers.append(" ".join(f"{remark[0].upper()}{remark[1:]}." for remark in remarks) if rng.random() > 0.03 else "")

weights = np.where(rural, RURAL_IN_POPULATION / rural.mean(), (1 - RURAL_IN_POPULATION) / (1 - rural.mean()))
columns = {"treatment": treatment, "area": rural + 1, "age": rng.integers(18, 86, N), "answer": answers}
survey = pd.DataFrame(columns | {"weight": (weights * rng.lognormal(0, 0.2, N)).round(3)})
labels = {"treatment": {0: "Control", 1: "Told the cost"}, "area": {1: "Town", 2: "Country"}}
options = {"version": 118, "convert_strl": ["answer"], "time_stamp": datetime(2000, 1, 1), "write_index": False}
survey.to_stata(Path(__file__).parent / "survey.dta", value_labels=labels, **options)
