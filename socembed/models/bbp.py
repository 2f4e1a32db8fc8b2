"""`method="bbp-paper"` and `method="bbp"`: conditional word embeddings by Bayes-by-Backprop (Han et al. 2018).

torch takes seconds to load, so the files that need it are imported only when a fit begins.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from socembed._compute.files import PathLike
from socembed._compute.interrupts import collector_paused
from socembed._compute.large import ON_DISK_FROM
from socembed.design.documents import Documents
from socembed.design.hypotheses import with_intercept
from socembed.errors import Note, check_between, check_choice, noted, warn
from socembed.models.diagnostics import epoch_diagnostics
from socembed.models.embedding import Embedding
from socembed.models.method import Method, Task, Trained
from socembed.models.pairs import NegativeSampler
from socembed.text.corpus import SMALL_CORPUS
from socembed.text.count_vectors import PairCounts
from socembed.text.stream import expected_pairs

if TYPE_CHECKING:
    from socembed.models.variational import Blocks

# The paper does not report its batch size. This one was chosen to give the T-squared of its Table 2 on Hansard.
_AS_IN_THE_CODE: dict[str, Any] = {"negative_power": 0, "subsample": 1e-5, "kl": "example", "kl_batch_size": 6400}


@dataclass(frozen=True)
class _BayesByBackprop(Method):
    epochs: int | None = None
    learning_rate: float = 0.05
    subsample: float | None = None
    negative_reduction: str = "mean"
    negative_power: float = 1.0
    kl: str = "pass"
    kl_batch_size: int = 128
    prior_weight: float = 0.5
    prior_sd_wide: float = 1.0
    prior_sd_narrow: float = 0.2
    init: str = "svd"
    devices: int = 1
    num_nodes: int = 1
    checkpoint: PathLike | None = None

    def __post_init__(self) -> None:
        self.check_counts("epochs", unless=(None,))
        self.check_counts("kl_batch_size", "devices", "num_nodes")
        self.check_positive("subsample", unless=(None,))
        self.check_positive("negative_power", unless=(0,))
        self.check_positive("learning_rate", "prior_sd_wide", "prior_sd_narrow")
        check_between("prior_weight", self.prior_weight, 0, 1)
        check_choice("negative_reduction", self.negative_reduction, ["mean", "sum"])
        check_choice("kl", self.kl, ["pass", "example"])
        check_choice("init", self.init, ["svd", "random"])

    def fit(self, documents: Documents, task: Task) -> Trained:
        """Count, train, and solve the deviations."""
        self.check_memory(documents, task)
        with collector_paused():
            from socembed.models import bbp_deviations, bbp_training, trainer, variational

        design = documents.design
        rng = np.random.default_rng(task.seed)
        hardware = trainer.find_hardware(task.device, self.devices, self.num_nodes)
        iterate = partial(bbp_training.iterate_on, hardware.main_device)
        counts, pmi = task.count(documents, self.subsample, rng, iterate=iterate)
        notes = _size_notes(len(documents.corpus.tokens.ids))
        blocks = self.blocks(counts, design.coarse_cells.matrix, documents.corpus.stream.counts, task.negatives, rng)
        hardware = bbp_training.with_room(hardware, blocks, task)

        fixed_scale = self.deviation_sd if isinstance(self, Bbp) else None
        prior = variational.ScaleMixture(self.prior_weight, self.prior_sd_wide, self.prior_sd_narrow)
        seed = int(rng.integers(2**63))
        settings = variational.Settings(prior, fixed_scale or bbp_deviations.BASE_SCALE, self.learning_rate, seed)
        model = bbp_training.initial_model(blocks, pmi, self.init, settings)
        posterior, losses = bbp_training.train(model, self.epochs, hardware, task)

        diagnostics = epoch_diagnostics(losses)
        if blocks.with_deviations:
            task.progress.stage("Word deviations", 100)
            blocks = replace(blocks, rng=rng.spawn(1)[0])  # the same whether `rng` was drawn from here or in a worker
            settled = bbp_deviations.solve_deviations(
                posterior, blocks, design.column_terms, fixed_scale, hardware.main_device, task.progress
            )
            diagnostics = epoch_diagnostics(losses, settled)
        if diagnostics.problem and self.epochs is None:  # someone who fixes the epochs has chosen where to stop
            warn(diagnostics.problem)
        embedding = Embedding(documents.corpus.vocabulary, design, posterior, diagnostics)
        return Trained(embedding, str(hardware.device), notes=notes)

    def blocks(
        self, counts: PairCounts, cells: np.ndarray, word_counts: np.ndarray, negatives: int, rng: np.random.Generator
    ) -> "Blocks":
        """Return the training data, with its negatives and the weights of its KL terms. `cells` has the design rows."""
        from socembed.models.variational import Blocks

        context_kl = np.ones(counts.n_words)
        if self.kl == "example":
            rate = self.kl_batch_size / counts.row_totals.sum()
            row_kl = rate * counts.row_totals
            context_kl = rate * counts.word_totals
        elif isinstance(self, Bbp):  # a word's rows share one vector, and so one prior
            row_kl = counts.row_totals / counts.word_totals[counts.word]
        else:  # the paper puts the prior on every conditional vector
            row_kl = np.ones(counts.n_rows)
        per_pair = negatives if self.negative_reduction == "sum" else 1
        sampler = NegativeSampler.from_counts(word_counts, self.negative_power, per_pair)
        with_deviations = isinstance(self, Bbp) and cells.shape[1] > 0
        return Blocks(counts, with_intercept(cells), sampler, row_kl, context_kl, with_deviations, rng)

    def check_memory(self, documents: Documents, task: Task) -> None:
        stream, design = documents.corpus.stream, documents.design
        table_bytes = 4.0 * stream.n_words * task.dim
        pairs = expected_pairs(stream.counts, self.subsample, task.window)
        n_entries = np.minimum(pairs, len(design.coarse_cells.sizes) * stream.n_words).sum()
        text_bytes = min(12 * n_entries + 40 * len(stream.ids), 8 * ON_DISK_FROM)  # large ones go to disk
        column_bytes = 2 * table_bytes if isinstance(self, Bbp) else 0  # the deviations, and Adagrad's sums
        design.check_size(column_bytes, text_bytes + 30 * table_bytes)  # with a step's tensors


@dataclass(frozen=True)
class BbpPaper(_BayesByBackprop):
    """The published model. Its paper's text and its authors' code differ, and `variant` chooses whose defaults hold."""

    name = "bbp-paper"
    label = "Bayes-by-Backprop as published"

    variant: str = "text"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("variant", self.variant, ["text", "code"])

    @classmethod
    def with_options(cls, options: Mapping[str, Any]) -> Self:
        return cls(**_AS_IN_THE_CODE | dict(options)) if options.get("variant") == "code" else cls(**options)

    @property
    def usual_negatives(self) -> int | None:
        return 1 if self.variant == "code" else None


@dataclass(frozen=True)
class Bbp(_BayesByBackprop):
    """The published model with a deviation per word, and word2vec's sampling."""

    name = "bbp"
    label = "Bayes-by-Backprop with word deviations"

    learning_rate: float = 0.03
    subsample: float | None = 1e-4
    negative_reduction: str = "sum"
    negative_power: float = 0.75
    deviation_sd: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_positive("deviation_sd", unless=(None,))


def _size_notes(n_tokens: int) -> list[Note]:
    """Warn of a corpus that is too small, and return that as a note."""
    if n_tokens >= SMALL_CORPUS:
        return []
    text = (
        f"With {n_tokens:,} tokens the corpus is too small to learn useful vectors from: that takes at least "
        f"{SMALL_CORPUS:,}. The tests stay valid. For neighbours, use method='alc' with pretrained vectors=."
    )
    return noted(Note(text, "the size of the corpus", quotes_user=False))
