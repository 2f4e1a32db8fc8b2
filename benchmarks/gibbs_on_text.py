"""Gibbs sampling on the State of the Union addresses, with 2,000 words and dimension 20, beside the MAP estimate."""

import argparse
import time

from common import peak_gb, report

import socembed as se


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=300)
    parser.add_argument("--warmup", type=int, default=100)
    addresses = se.datasets.load_sotu()
    for method, options in {"map": {}, "gibbs": vars(parser.parse_args())}.items():
        start = time.perf_counter()
        res = se.fit("text ~ 1", addresses, method=method, max_vocab=2000, dim=20, holdout=0.1, **options)
        print(res.summary(), f"{time.perf_counter() - start:.0f} s\n", sep="\n", flush=True)
    chains = res.diagnostics().dropna().groupby("quantity")
    print(chains.agg({"r_hat": ["median", "max"], "ess_bulk": ["median", "min"]}).round(3).to_string())
    report({"peak memory in GB, under 4": (peak_gb(), peak_gb() < 4)})


if __name__ == "__main__":
    main()
