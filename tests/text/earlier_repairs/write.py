"""Wrote the files of this folder, with the last release whose tokenisers' rules were 'default' and 'social'."""

import numpy as np
import pandas as pd

import socembed as se

DAMAGE = [
    "one<br />two &lt; three",
    "it=E2=80=99s",
    "govern- ment government",
    "consti-\ntution",
    r"kept\nin C:\Users",
    "jobs &amp wages",
    "don\ufffdt d\ufffdja",
    "see https://t.co/x",
]

if __name__ == "__main__":
    words = np.random.default_rng(0).choice([f"word{i}" for i in range(12)], (40, 12))
    texts = [" ".join([*own, DAMAGE[i % len(DAMAGE)]]) for i, own in enumerate(words)]
    data = pd.DataFrame({"text": texts, "group": ["a"] * 20 + ["b"] * 20})
    data.to_json("texts.json", orient="records", indent=1)
    for name, tokenizer in {"default": None, "social": "social"}.items():
        res = se.fit("text ~ group", data, tokenizer=tokenizer, dim=2, min_count=1, epochs=1, progress=False)
        res.save(f"{name}-with-texts.socembed")
        res.save(f"{name}-without-texts.socembed", corpus=False)
