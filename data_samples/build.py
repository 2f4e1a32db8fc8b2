"""Write the extract and the simulated corpus again."""

from pathlib import Path

import pandas as pd

import socembed as se
from socembed.datasets.simulation import FARM_SHARES, simulate_authors

folder = Path(__file__).parent
addresses = se.datasets.load_sotu().query("year >= 1913").drop(columns="decade")
openings = addresses["text"].map(lambda text: " ".join(text.split()[:1000]))
addresses.assign(text=openings).to_csv(folder / "openings.csv", index=False)

simulate_authors(30, seed=0).to_csv(folder / "simulated.csv", index=False)
truth = pd.DataFrame(FARM_SHARES, ["farm_share_a", "farm_share_b"]).T
truth.rename_axis("word").to_csv(folder / "simulated_truth.csv")
