"""Build the projection behind `Encoder(space="senses")` from SemCor. docs/encoders.md has the method.

SemCor is the folder corpora/semcor of NLTK's data, which conda-forge has as the package nltk_data.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from scipy import linalg

from socembed import Encoder
from socembed.contexts.encoder import PROJECTIONS
from socembed.contexts.transformer import Transformer, resolved
from socembed.text.places import Passage

MODEL = "google-bert/bert-base-uncased"
DIRECTIONS = 64
EVERY = 3  # of the fully tagged files, which run through the Brown corpus's genres


def tagged_uses(semcor: Path) -> Iterator[tuple[Passage, str]]:
    """Each single word that has one sense and is no name, in its sentence; with that sense."""
    for file in sorted(semcor.glob("brown[12]/tagfiles/*.xml"), key=lambda file: file.name)[::EVERY]:
        for sentence in ElementTree.parse(file).iter("s"):
            words = [(word.text or "").replace("_", " ") for word in sentence]
            starts = np.cumsum([0, *(len(word) + 1 for word in words)]).tolist()
            for element, word, start in zip(sentence, words, starts, strict=False):
                sense = element.get("lexsn", "")
                if sense and ";" not in sense and "pn" not in element.attrib and word.isalpha():
                    yield Passage(" ".join(words), start, start + len(word)), f"{element.get('lemma')}%{sense}"


def fisher_projection(vectors: np.ndarray, senses: pd.Series) -> np.ndarray:
    """(dim, DIRECTIONS): where the variance of all uses is largest, against that of the uses of one sense."""
    counts = senses.map(senses.value_counts()).to_numpy(float)
    vectors, senses, counts = vectors[counts > 1], senses[counts > 1], counts[counts > 1, None]
    scale = vectors.std(axis=0)
    vectors = vectors / scale
    weights = counts**-0.5 / (counts**-0.5).sum()  # so that a sense weighs by the root of its count
    centred = vectors - (weights * vectors).sum(axis=0)
    residuals = vectors - pd.DataFrame(vectors).groupby(senses.to_numpy()).transform("mean").to_numpy()
    total = centred.T @ (weights * centred)
    within = residuals.T @ (weights * counts / (counts - 1) * residuals)
    ridge = np.diag(within).mean() * np.eye(len(within))
    print(f"{len(vectors):,} uses of {senses.nunique():,} senses")
    return np.asarray(linalg.eigh(total, within + ridge)[1][:, ::-1][:, :DIRECTIONS] / scale[:, None])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("semcor", type=Path, help="the folder that has brown1 and brown2")
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--output", type=Path, help="by default, the package's own file for the model")
    arguments = parser.parse_args()
    output = arguments.output or PROJECTIONS[arguments.model]
    passages, senses = zip(*tagged_uses(arguments.semcor), strict=True)
    model = Transformer(resolved(Encoder(arguments.model, space="plain")))
    numbers, vectors = map(np.concatenate, zip(*model.batches(list(passages)), strict=True))
    np.save(output, fisher_projection(vectors[np.argsort(numbers)].astype(float), pd.Series(senses)).astype("<f2"))


if __name__ == "__main__":
    main()
