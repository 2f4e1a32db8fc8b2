"""The whole fit from a Parquet file, at the size of the Hansard file and at ten times that."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from common import hansard, in_fresh_process, peak_gb, reference_file, report
from pyarrow import compute, parquet

PERTURBED = 0.1


def write_corpus(path: Path, copies: int) -> dict[str, float]:
    """Each copy resamples the speeches, and swaps a tenth of their words for others, so that new pairs keep coming."""
    speeches, rng = pa.Table.from_pandas(hansard()[["text", "decade", "party"]]), np.random.default_rng(0)
    with parquet.ParquetWriter(path, speeches.schema) as writer:
        for _ in range(10 * copies):
            drawn = speeches.take(rng.integers(len(speeches), size=len(speeches) // 10))
            split = compute.ascii_split_whitespace(drawn["text"].combine_chunks())
            order = np.arange(len(split.values))
            swapped = np.flatnonzero(rng.random(len(order)) < PERTURBED)
            order[swapped] = rng.permutation(swapped)
            words = type(split).from_arrays(split.offsets, split.values.take(order))
            texts = compute.binary_join(words, pa.scalar(" ", split.values.type))
            writer.write_table(drawn.set_column(0, speeches.schema.field("text"), texts))
    return {}


def run(path: Path) -> dict[str, float]:
    import socembed.models.bbp.training  # loading torch would flatter the ratio

    import socembed as se

    start = time.perf_counter()
    res = se.fit("text ~ C(decade) + party", path, device="cpu", progress=False)
    res.vectors()  # which a large fit trains only now
    facts = res.glance().iloc[0]
    return {"seconds": time.perf_counter() - start, "peak_gb": peak_gb(), **facts[["n_tokens", "n_vocab", "epochs"]]}


def main() -> None:
    reference_file("hansard_1935_2012.parquet")
    runs = {}
    with tempfile.TemporaryDirectory() as folder:
        for copies in (1, 10):
            in_fresh_process(write_corpus, path := Path(folder, "corpus.parquet"), copies)
            runs[copies] = in_fresh_process(run, path)
            print(f"{copies} x:", ", ".join(f"{name} {value:,.1f}" for name, value in runs[copies].items()), flush=True)
    growth, peak = runs[10]["seconds"] / runs[1]["seconds"], runs[10]["peak_gb"]
    report({"growth in time, at most 11": (growth, growth <= 11), "peak memory in GB, under 8": (peak, peak < 8)})


if __name__ == "__main__":
    main()
