"""The options of `method="bbp"` and `method="bbp-paper"`."""

from dataclasses import dataclass

from socembed.errors import check_between, check_choice, check_count
from socembed.runtime.files import PathLike


@dataclass(frozen=True)
class PaperOptions:
    """The published model. docs/api.md describes each option."""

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
        if self.epochs is not None:
            check_count("epochs", self.epochs)
        if self.subsample is not None:
            check_between("subsample", self.subsample, 0)
        if self.negative_power != 0:
            check_between("negative_power", self.negative_power, 0)
        for name in ("learning_rate", "prior_sd_wide", "prior_sd_narrow"):
            check_between(name, getattr(self, name), 0)
        check_between("prior_weight", self.prior_weight, 0, 1)
        for name in ("kl_batch_size", "devices", "num_nodes"):
            check_count(name, getattr(self, name))
        check_choice("negative_reduction", self.negative_reduction, ["mean", "sum"])
        check_choice("kl", self.kl, ["pass", "example"])
        check_choice("init", self.init, ["svd", "random"])


@dataclass(frozen=True)
class DeviationOptions(PaperOptions):
    """The published model with per-word deviations, and word2vec's sampling."""

    learning_rate: float = 0.03
    subsample: float | None = 1e-4
    negative_reduction: str = "sum"
    negative_power: float = 0.75
    deviation_sd: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.deviation_sd is not None:
            check_between("deviation_sd", self.deviation_sd, 0)
