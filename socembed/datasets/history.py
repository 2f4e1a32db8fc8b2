"""Twenty years of simulated speeches by two blocs, with words whose histories are known."""

import numpy as np
import pandas as pd
from scipy import special

_TOPICS = np.array(["law", "farm", "sea", "bank"])
_WORDS_PER_TOPIC, _LENGTH = 15, 7
_YEARS, _SPEAKERS, _FILLERS = 20, 60, 12
_HABIT, _EVENT = 0.5, 0.3  # standard deviations, in log odds
STEP_YEAR = 1961


def simulate_history(copies: int, seed: int, uses: int = 800) -> pd.DataFrame:
    """The columns `text`, `speaker`, `bloc`, `year` and `period` (five years). The speeches per year grow fivefold.

    Each kind of word comes in `copies`, numbered from 0, with about so many `uses` each. A use is about law or farms,
    and each speaker, and each year within a bloc, tilts that. Odd copies have law and farms the other way round.

    - "still" is about both alike. "apart" has a constant gap between the blocs, and "closing" one that closes.
    - "step" gains the second sense in half of its uses from `STEP_YEAR` on, and "ramp" shifts steadily.
    - "follower" stands anywhere, and so follows the corpus as that turns from the sea to banks.
    """
    rng = np.random.default_rng(seed)
    growth = np.linspace(1, 5, _YEARS)
    year = np.repeat(np.arange(_YEARS), np.round(14 * growth).astype(int))
    speaker = (3 * year + rng.integers(-15, 15, len(year))) % _SPEAKERS  # careers overlap
    bloc, time = speaker % 2, year / (_YEARS - 1)
    farm_shares = {
        "still": np.full(len(year), 0.5),
        "apart": 0.2 + 0.6 * bloc,
        "closing": 0.5 + (bloc - 0.5) * 0.9 * (1 - time),
        "step": np.where(1950 + year >= STEP_YEAR, 0.5, 0.01),
        "ramp": 0.05 + 0.9 * time,
    }
    documents = [np.repeat(np.arange(len(year)), _FILLERS * copies)]
    topics, middles = [2 + (rng.random(len(documents[0])) < 0.2 + 0.6 * time[documents[0]])], [""]
    for kind, shares in farm_shares.items():
        for copy in range(copies):
            tilt = rng.normal(0, _HABIT, _SPEAKERS)[speaker] + rng.normal(0, _EVENT, (_YEARS, 2))[year, bloc]
            documents.append(own := rng.integers(len(year), size=uses))
            topics.append((rng.random(uses) < special.expit(special.logit(shares) + tilt)[own]) ^ copy % 2)
            middles.append(f"{kind}{copy}")

    words = np.array([f"{topic}{i}" for topic in _TOPICS for i in range(_WORDS_PER_TOPIC)], object)
    topic, document = np.concatenate(topics), np.concatenate(documents)
    sentences = words[_WORDS_PER_TOPIC * topic[:, None] + rng.integers(_WORDS_PER_TOPIC, size=(len(topic), _LENGTH))]
    middle = np.repeat(np.array(middles, object), list(map(len, documents)))
    sentences[middle != "", _LENGTH // 2] = middle[middle != ""]
    for copy in range(copies):
        sentences[rng.integers(len(topic), size=uses), 0] = f"follower{copy}"
    shuffled = pd.Series([" ".join(row) for row in sentences], document).sample(frac=1, random_state=rng)
    columns = {"speaker": speaker, "bloc": np.where(bloc, "east", "west"), "year": 1950 + year}
    return pd.DataFrame({"text": shuffled.groupby(level=0).agg(" ".join), **columns, "period": 1950 + year // 5 * 5})
