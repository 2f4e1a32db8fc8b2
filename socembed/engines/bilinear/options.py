"""The options of the poster's methods. docs/posterior.md describes each."""

from dataclasses import dataclass

from socembed.errors import check_between, check_choice, check_count
from socembed.runtime.files import PathLike

TEXT_ONLY = ("deviation_sd", "subsample", "negative_power")


@dataclass(frozen=True)
class MapOptions:
    prior_sd: float | None = None
    deviation_sd: float | None = None
    subsample: float | None = 1e-4
    negative_power: float = 1.0
    holdout: float = 0.0
    max_hours: float = 1.0

    def __post_init__(self) -> None:
        for name in ("prior_sd", "deviation_sd", "subsample"):
            if getattr(self, name) is not None:
                check_between(name, getattr(self, name), 0)
        check_between("max_hours", self.max_hours, 0)
        if self.negative_power != 0:
            check_between("negative_power", self.negative_power, 0)
        if self.holdout != 0:
            check_between("holdout", self.holdout, 0, 1)


@dataclass(frozen=True)
class DrawOptions(MapOptions):
    draws: int = 1000
    identify: str = "align"
    max_draws_gb: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("draws", self.draws, 2)
        check_choice("identify", self.identify, ["align", "fix"])
        check_between("max_draws_gb", self.max_draws_gb, 0)


@dataclass(frozen=True)
class LaplaceOptions(DrawOptions):
    hessian: str = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("hessian", self.hessian, ["auto", "full", "block"])


@dataclass(frozen=True)
class MeanFieldOptions(DrawOptions):
    epochs: int = 600
    learning_rate: float = 0.05
    checkpoint: PathLike | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("epochs", self.epochs)
        check_between("learning_rate", self.learning_rate, 0)


@dataclass(frozen=True)
class GibbsOptions(DrawOptions):
    chains: int = 2
    warmup: int = 300
    thin: int = 1
    checkpoint: PathLike | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, minimum in {"chains": 1, "warmup": 0, "thin": 1}.items():
            check_count(name, getattr(self, name), minimum)


@dataclass(frozen=True)
class HmcOptions(GibbsOptions):
    draws: int = 500
    target_accept: float = 0.8

    def __post_init__(self) -> None:
        super().__post_init__()
        check_between("target_accept", self.target_accept, 0, 1)
