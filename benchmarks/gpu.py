"""The same fit on CUDA and on the CPU, of a simulated corpus of Hansard's size. It needs no data and no network."""

import time

import numpy as np
import pandas as pd
import torch
from common import report

import socembed as se

N_TOPICS, TOPICAL_SHARE, SENTENCE, DOCUMENT = 100, 0.5, 20, 300


def simulated_corpus(n_tokens: int, n_words: int) -> pd.DataFrame:
    """Words follow Zipf's law. Each belongs to a topic, and half of a sentence's words are of the sentence's topic."""
    rng, chances = np.random.default_rng(0), 1 / np.arange(3, n_words + 3)
    ids = rng.choice(n_words, n_tokens, p=chances / chances.sum())
    topics = np.repeat(rng.integers(N_TOPICS, size=n_tokens // SENTENCE), SENTENCE)
    ids = np.where(rng.random(n_tokens) < TOPICAL_SHARE, ids - ids % N_TOPICS + topics, ids)
    words = np.array([f"w{i}" for i in range(n_words)], object)
    texts = [" ".join(document) for document in words[ids].reshape(-1, DOCUMENT)]
    covariates = {"decade": 1930 + 10 * rng.integers(9, size=len(texts)), "party": rng.choice([*"abcd"], len(texts))}
    return pd.DataFrame({"text": texts, **covariates})


def timed(data: pd.DataFrame, device: str, **options: int) -> tuple[float, float]:
    """The fit's seconds and its loss. The CPU would leave the words' deviations until a vector is asked for."""
    start = time.perf_counter()
    res = se.fit("text ~ C(decade) + party", data, duplicates="keep", device=device, progress=False, **options)
    res.vectors()
    return time.perf_counter() - start, res.glance()["loss"].item()


def main() -> None:
    if not torch.cuda.is_available():
        print("Skipped: there is no CUDA device.")
        return
    data, seconds, losses = simulated_corpus(22_500_000, 25_000), {}, {}
    for device in ("cuda", "cpu"):
        timed(data.head(1000), device, dim=10)  # loads the code
        seconds[device], losses[device] = timed(data, device)
        print(f"{device}: {seconds[device]:.1f} s, loss {losses[device]:.4f}")
    speedup, gap = seconds["cpu"] / seconds["cuda"], abs(losses["cuda"] / losses["cpu"] - 1)
    report(
        {
            f"times faster on the {torch.cuda.get_device_name()} than on the CPU, at least 5": (speedup, speedup >= 5),
            "difference in loss, at most 0.01": (gap, gap <= 0.01),
        }
    )


if __name__ == "__main__":
    main()
