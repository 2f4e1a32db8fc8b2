"""Break each central formula in a copy of the package, and fail unless a test notices.

`make mutations` runs this. It means something only while `make test` passes.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[1]
# By source file and the tests that guard it: what stands there, and the fault to put in its place.
MUTATIONS = {
    ("design/hypotheses.py", "drift/test_robust.py"): [
        ("effect -= nuisance @", "effect += nuisance @"),
        ("if not other.contains(term)]", "if other != term]"),
    ],
    ("drift/pairs.py", "drift/test_robust.py"): [
        ("moved[u, j] - inside[u, j] / 2", "moved[u, j] + inside[u, j] / 2"),
        ("terms -= fitting @", "terms += fitting @"),
        ("np.sqrt(2 * _squares(flips))", "np.sqrt(_squares(flips))"),
        ("1 / np.sqrt((1 - leverage)", "1 / np.sqrt((1 + leverage)"),
    ],
    ("drift/pairs.py", "drift/test_two_way.py"): [
        ("more = _pairs_within(groupings[1])", "more = _pairs_within(groupings[0])"),
        ("- _squares(block(2, 2))", "+ _squares(block(2, 2))"),
    ],
    ("drift/robust.py", "drift/test_robust.py"): [
        ("y - (amount * shift)", "y + (amount * shift)"),
        ("-w - np.log(v / w) / w", "-w + np.log(v / w) / w"),
        ("(len(left_out) - 1) * left_out.var()", "len(left_out) * left_out.var()"),
        ("max(min(n_clusters) - 1, 1)", "max(min(n_clusters), 1)"),
    ],
    ("drift/robust.py", "drift/test_change.py"): [("mean @ mean - joint_variance", "mean @ mean + joint_variance")],
    ("drift/intervals.py", "drift/test_change.py"): [("ratio / (2 + abs(ratio) / 2)", "ratio / (2 - abs(ratio) / 2)")],
    ("drift/units.py", "drift/test_placebo.py"): [
        ("crossed(clusters.intersections, self._cells", "crossed(0 * clusters.intersections, self._cells")
    ],
    ("design/clusters.py", "drift/test_two_way.py"): [("if not grouping.lies_within(coarsest)", "if False")],
    ("inference/covariance.py", "inference"): [("parts[1] - parts[2]", "parts[1] + parts[2]")],
    ("inference/choice.py", "inference/test_choice.py"): [("squares / max(basis.shape[1], 1)", "squares")],
    ("inference/regression.py", "inference/test_regression.py"): [
        (".ravel() ** -0.5 - 1", ".ravel() ** -1.0 - 1"),
        ("(squares - 2 * fitted)", "(squares + 2 * fitted)"),
        ("top * bottom - product", "top * bottom + product"),
        ("2 * special.stdtr(", "special.stdtr("),
        ("(1 + conf_level) / 2", "conf_level"),
    ],
    ("contrasts/groups.py", "contrasts/test_analyses.py"): [("- sums[..., 1 : 1 + k].mT", "+ sums[..., 1 : 1 + k].mT")],
    ("contrasts/positions.py", "contrasts/test_curves.py"): [
        ("((steps > 0) & (is_sure", "((steps >= 0) & (is_sure"),
        ("np.clip(fit, *FOLLOWING)", "np.clip(fit, 0, 0)"),
    ],
    ("contrasts/curves.py", "contrasts/test_curves.py"): [
        ("np.trapezoid(first - second", "np.trapezoid(second - first")
    ],
    ("drift/shares.py", "contrasts/test_rates.py"): [
        ("variance = 2 * ((covariance**2)", "variance = ((covariance**2)")
    ],
    ("inference/corrections.py", "drift/test_drift.py"): [("method=correction", 'method="fdr_bh"')],
    ("senses/shares.py", "senses"): [
        ("(self.predicted + mean_errors[levels])", "(self.predicted - mean_errors[levels])")
    ],
    ("drift/units.py", "design/test_weights.py"): [("(weights * self.documents.weights[documents])", "weights")],
    ("drift/whole_texts.py", "drift/test_whole_texts.py"): [
        ("variance / max(df, 1)", "variance"),
        ("np.hstack([before.nuisance[old], spline[codes[firsts]]])", "before.nuisance[old]"),
    ],
    ("models/variational.py", "models/test_objective.py"): [("-weights[:, None] / sd", "weights[:, None] / sd")],
}


def is_noticed(source, tests, right, wrong):
    with tempfile.TemporaryDirectory() as folder:
        for name in ("socembed", "tests", "notebooks"):
            shutil.copytree(ROOT / name, Path(folder, name))
        for name in ("pyproject.toml", "conftest.py"):
            shutil.copy(ROOT / name, folder)
        path = Path(folder, "socembed", source)
        path.write_text(path.read_text("utf-8").replace(right, wrong), "utf-8")
        command = [sys.executable, "-m", "pytest", "-x", f"tests/{tests}"]
        done = subprocess.run(command, cwd=folder, capture_output=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    if done.returncode not in (0, 1):
        raise RuntimeError(f"The tests could not run:\n{done.stdout.decode()}{done.stderr.decode()}")
    noticed = done.returncode == 1
    print(f"{'noticed' if noticed else 'MISSED '}  {source}: {right} -> {wrong}", flush=True)
    return noticed


if __name__ == "__main__":
    cases = [(*files, *fault) for files, faults in MUTATIONS.items() for fault in faults]
    with ThreadPoolExecutor(2) as pool:
        sys.exit(not all(list(pool.map(lambda case: is_noticed(*case), cases))))
