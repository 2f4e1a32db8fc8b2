"""The options of `method="dbe"`. docs/api.md describes each."""

from dataclasses import dataclass

from socembed.errors import check_between, check_count
from socembed.runtime.files import PathLike


@dataclass(frozen=True)
class DbeOptions:
    epochs: int | None = None
    learning_rate: float = 0.02
    subsample: float | None = 1e-4
    prior_sd: float = 1.0
    step_sd: float = 0.1
    checkpoint: PathLike | None = None

    def __post_init__(self) -> None:
        if self.epochs is not None:
            check_count("epochs", self.epochs)
        if self.subsample is not None:
            check_between("subsample", self.subsample, 0)
        for name in ("learning_rate", "prior_sd", "step_sd"):
            check_between(name, getattr(self, name), 0)
