"""Simulated senses: the error rate and power of `Senses.test`, and the coverage of `Senses.shares`."""

import argparse
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from common import report

from socembed.design.hypotheses import Hypothesis
from socembed.senses.change import dissimilarity
from socembed.senses.inventory import predict_labels
from socembed.senses.shares import Outcomes, sense_tests, shares_by


@dataclass(frozen=True)
class Setting:
    """`habit` is the correlation of two uses by one speaker, and `skew` the SD of the speakers' log sizes.

    `levels` are the shares of the speakers, years or uses that each level gets. The last has `effect` more of the
    second sense. With `signal`, some uses are `coded`, and their vectors show the sense that clearly, and the level
    too. If `equal`, each level has as many of those.
    """

    speakers: int = 40
    years: int = 0
    uses: int = 1200
    shares: tuple[float, ...] = (0.6, 0.3, 0.1)
    habit: float = 0.1
    skew: float = 0.7
    levels: tuple[float, ...] = (0.5, 0.5)
    by: str = "speaker"
    effect: float = 0.0
    signal: float | None = None
    coded: int = 100
    equal: bool = False


RARE = (0.7, 0.295, 0.005)
SETTINGS = {
    "40 clusters": Setting(),
    "8 clusters": Setting(speakers=8),
    "12 clusters, very unequal": Setting(speakers=12, skew=1.5),
    "40 clusters, 8 levels": Setting(levels=(1 / 8,) * 8),
    "labels within clusters": Setting(by="use"),
    "a share of 0.5%, a level of 10%": Setting(speakers=150, shares=RARE, levels=(0.9, 0.1), habit=0.01),
    "the same, held by few clusters": Setting(speakers=150, shares=(0.7, 0.27, 0.03), levels=(0.9, 0.1), habit=0.5),
    "two columns, labels by year": Setting(speakers=30, years=20, by="year"),
    "two columns, 10 years, rare sense": Setting(speakers=30, years=10, by="year", shares=RARE),
    "two columns, labels by speaker": Setting(speakers=30, years=20),
    "coded, good encoder": Setting(signal=4, habit=0.02, speakers=150),
    "coded, useless encoder": Setting(signal=0, habit=0.02, speakers=150),
    "coded, good, 20 clusters": Setting(signal=4, habit=0.2, speakers=20),
    "coded, useless, 20 clusters": Setting(signal=0, habit=0.2, speakers=20),
    "coded, fair, 5 levels, two columns": Setting(signal=2, speakers=30, years=20, by="year", levels=(0.2,) * 5),
    "40 coded by level, a level of 10%": Setting(signal=2, speakers=150, levels=(0.9, 0.1), coded=40, equal=True),
    "40 coded, useless encoder": Setting(signal=0, habit=0.02, speakers=150, coded=40),
}


def simulate(setting: Setting, rng: np.random.Generator) -> tuple[Outcomes, np.ndarray, list[np.ndarray], np.ndarray]:
    """The outcomes, each use's level, its clusters, and the true shares (levels, senses)."""
    n, shares = setting.uses, np.array(setting.shares)
    sizes = rng.lognormal(0, setting.skew, setting.speakers)
    speaker = np.append(np.arange(len(sizes)), rng.choice(len(sizes), n - len(sizes), p=sizes / sizes.sum()))
    ways = [speaker, rng.integers(setting.years, size=n)] if setting.years else [speaker]
    owner = {"speaker": speaker, "year": ways[-1], "use": np.arange(n)}[setting.by]
    level = np.searchsorted(np.cumsum(setting.levels), (rng.permutation(owner.max() + 1) + 0.5) / (owner.max() + 1))
    level = level[owner]
    truth = np.tile(shares, (len(setting.levels), 1))
    truth[-1, :2] += -setting.effect, setting.effect
    chances = np.zeros((n, len(shares)))
    for codes in ways:
        for own, expected in enumerate(truth if setting.effect else truth[:1]):
            inside = level == own if setting.effect else slice(None)
            chances[inside] += rng.dirichlet(expected * (1 / setting.habit - 1), codes.max() + 1)[codes[inside]]
    sense = (rng.random((n, 1)) * len(ways) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    outcomes = Outcomes.exact(sense, len(shares), np.ones(n), np.ones(n))
    if setting.signal is not None:
        points = rng.standard_normal((n, 20))
        points[:, : len(shares)] += setting.signal * outcomes.predicted
        points[:, 0] += level == 0  # this misleads the predictions at one level
        points /= np.linalg.norm(points, axis=1, keepdims=True)
        strata = level if setting.equal else 0 * level
        members = [rng.permutation(np.flatnonzero(strata == own)) for own in np.unique(strata)]
        coded = np.concatenate([uses[: setting.coded // len(members)] for uses in members])
        weights = (np.bincount(strata) / np.bincount(strata[coded]))[strata[coded]]
        seen, labels = np.unique(sense[coded], return_inverse=True)
        predicted = np.zeros_like(outcomes.predicted)
        predicted[:, seen] = predict_labels(points, coded, np.eye(len(seen))[labels])
        errors = outcomes.predicted[coded] - predicted[coded]
        outcomes = Outcomes(predicted, np.ones(n), np.ones(n), coded, errors, weights)
    return outcomes, level, ways, truth


def measure(setting: Setting, runs: int, seed: int) -> dict[str, float]:
    n_levels, p_values, covered, widths, changes = len(setting.levels), [], [], [], []
    hypothesis, rng = Hypothesis(np.ones((n_levels, 1)), np.eye(n_levels), {}), np.random.default_rng(seed)
    for _ in range(runs):
        outcomes, level, ways, truth = simulate(setting, rng)
        p_values.append([p_value for p_value, _ in sense_tests(outcomes, level, level, ways, hypothesis)])
        found = shares_by(outcomes, level, np.arange(len(level)), ways)
        covered.append((found.low <= truth) & (truth <= found.high))
        widths.append((found.high - found.low).mean())
        sizes = np.bincount(level) / len(level)
        true_change = sizes @ np.abs(truth - sizes @ truth).sum(axis=1) / 2 / (1 - sizes @ sizes)
        change, low, high = dissimilarity(outcomes, level, level, ways, hypothesis, hypothesis.nuisance, 0.95)
        changes.append((change - true_change, low - 1e-9 <= true_change <= high, high - low))
    rejected = np.mean(np.array(p_values) < 0.05, axis=0)
    rates = {"senses": rejected[:-1].mean(), "rarest": rejected[-2], "joint": rejected[-1]}
    rates |= dict(zip(["change bias", "change coverage", "change width"], np.mean(changes, axis=0), strict=True))
    return rates | {"coverage": np.mean(covered), "least": np.mean(covered, axis=0).min(), "width": np.mean(widths)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="per setting; a quarter as many for power")
    runs, rows = parser.parse_args().runs, {}
    for seed, (name, setting) in enumerate(SETTINGS.items()):
        moved = measure(replace(setting, effect=0.25), runs // 4, seed)
        rows[name] = measure(setting, runs, seed) | {"power": moved["joint"]}
        rows[name] |= {f"moved {key}": moved[key] for key in ("change bias", "change coverage")}
        print(f"{name:<36}", *(f"{key} {value:.3f} " for key, value in rows[name].items()), flush=True)
    table = pd.DataFrame(rows).T
    worst, coverage = table[["senses", "rarest", "joint"]].max().max(), table.filter(like="coverage").min().min()
    report(
        {
            "under random labels, at most 6.5% of p-values are under .05": (worst, worst <= 0.065),
            "95% intervals cover at least 90%": (coverage, coverage >= 0.9),
        }
    )


if __name__ == "__main__":
    main()
