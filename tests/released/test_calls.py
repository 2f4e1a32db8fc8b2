"""What the first release taught still runs, and no parameter is lost without an upgrade step."""

import json
from pathlib import Path

import pytest
from released import calls, questions

pytestmark = pytest.mark.filterwarnings("ignore::socembed.SocembedWarning")
FIXTURES = Path(__file__).parents[1] / "fixtures"
# The parameters that CHANGELOG.md lists as removed, or as having a new default.
CHANGED = {"socembed.fit": ["cluster"], "socembed.Results.save": ["corpus"]}
CHANGED["socembed.Results.cooccurrence"] = ["level", "conf_level"]
CHANGED["Summary"] = ["title", "facts", "tables", "legend", "notes"]  # they are no longer required


def test_every_taught_call_runs_and_has_its_columns(tmp_path):
    names, recorded = calls.namespace(tmp_path), json.loads((FIXTURES / "release-0.1-calls.json").read_text())
    assert list(recorded) == calls.CALLS
    lost = {}
    for call, expected in recorded.items():
        print(call)  # shown if it fails
        found = calls.outcome(call, names)
        if isinstance(expected, list):
            lost[call] = [column for column in expected if column not in found]
        else:
            lost[call] = expected not in (found, "object") and found
        calls.plt.close("all")
    assert {call: what for call, what in lost.items() if what} == {}


def test_no_parameter_is_lost_and_none_is_newly_required():
    current = questions.signatures()
    for name, released in json.loads((FIXTURES / "released-signatures.json").read_text()).items():
        then = [parameter for parameter in released if parameter[0] not in CHANGED.get(name, [])]
        now = [parameter for parameter in current[name] if parameter[0] not in CHANGED.get(name, [])]
        assert [parameter for parameter in then if parameter not in now] == [], name
        positional = [parameter for parameter in then if parameter[1] == "POSITIONAL_OR_KEYWORD"]
        assert now[: len(positional)] == positional, name
        assert [parameter for parameter in now if parameter not in then and parameter[2] == "required"] == [], name
