"""The bundled corpus, and corpora with known truth."""

from socembed.datasets.planting import PlantedDrift, plant_drift
from socembed.datasets.simulation import SimulatedPairs, simulate_history, simulate_pairs, simulate_panel
from socembed.datasets.state_of_the_union import load_sotu

__all__ = [
    "PlantedDrift",
    "SimulatedPairs",
    "load_sotu",
    "plant_drift",
    "simulate_history",
    "simulate_pairs",
    "simulate_panel",
]
