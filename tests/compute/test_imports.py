import gc
import sys
import warnings

import pytest

from socembed._compute.imports import imported_meanwhile


def test_a_module_loads_during_the_block_and_leaves_warnings_on(tmp_path, monkeypatch):
    (tmp_path / "hushing.py").write_text("import warnings\nwarnings.simplefilter('ignore')\n")
    monkeypatch.syspath_prepend(tmp_path)
    filters = list(warnings.filters)
    with imported_meanwhile("hushing") as wait:
        wait()
        assert sys.modules.pop("hushing")
    assert warnings.filters == filters
    assert gc.isenabled()


def test_a_failed_import_is_raised_in_the_caller():
    with pytest.raises(ModuleNotFoundError, match="no_such_module"), imported_meanwhile("no_such_module"):
        pass
