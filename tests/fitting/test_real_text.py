"""One seed of what benchmarks/ measures over many."""

import numpy as np
import pandas as pd
from scipy import stats

import socembed as se


def test_planted_drift_is_found_and_explained(sotu):
    planted = se.datasets.plant_drift(sotu, seed=0)
    res = se.fit("text ~ half", planted.data, progress=False)
    assert "Convergence: converged" in str(res.summary(top=5))
    assert "too small to learn" not in str(res.summary(top=5))
    table = res.drift()
    found = table.loc[table["significant"], "word"].isin(planted.truth["target"])
    # The benchmark finds 33.6 of 40 words on average, and seeds 0 to 3 find 31 to 35. Each seed draws its own
    # words, so the count is about binomial, with a standard deviation of 2.3: under 26 once in 1,200 seeds.
    assert found.sum() >= 26
    # The benchmark's mean, widened by three of its standard deviations.
    assert (~found).mean() < 0.25

    def median_rank(half):
        tables = (res.neighbors(word, at={"half": half}, k=10**5) for word in planted.truth["target"])
        pairs = zip(tables, planted.truth["donor"], strict=True)
        return np.median([table.set_index("word").loc[donor, "rank"] for table, donor in pairs])

    assert median_rank("planted") < 50
    assert median_rank("plain") > 200


def test_vectors_agree_with_human_judgements(reference_data):
    speeches = pd.read_parquet(reference_data / "hansard_1935_2012.parquet").iloc[::16]
    res = se.fit("text ~ party", speeches, dim=50, epochs=3, progress=False)
    assert res.clusters["party"][0] in ("person_id", "speaker")
    vectors = res.vectors()
    vectors -= vectors.mean()
    vectors = vectors.div(np.linalg.norm(vectors, axis=1), axis=0)
    men = pd.read_csv(reference_data / "men_similarity.csv")
    men = men[men["word1"].isin(res.vocab) & men["word2"].isin(res.vocab)]
    cosines = (vectors.loc[men["word1"]].to_numpy() * vectors.loc[men["word2"]].to_numpy()).sum(axis=1)
    assert stats.spearmanr(cosines, men["score"]).statistic > 6 / np.sqrt(len(men))  # six standard errors
