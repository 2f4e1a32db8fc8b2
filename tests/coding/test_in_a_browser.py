"""The widget in JupyterLab, as a coder uses it."""

import json
import os
import subprocess
import sys
import time

import nbformat
import pytest

import socembed as se

expect = pytest.importorskip("playwright.sync_api").expect
pytest.importorskip("jupyterlab")

MARKUP = "<img src=x onerror=alert(1)> $x$ {{7*7}}"
CELL = """
import socembed as se
res = se.load("model.socembed", data="texts.csv")
res.senses("cell", k=2).code("cell.csv", n=12, by="era", labels=["prison"])
"""
SLOW = 120_000  # milliseconds, for a kernel that starts beside other tests


@pytest.fixture
def notebook(tmp_path, few_words):
    """The address of a notebook in a JupyterLab of our own, on this machine."""
    data = few_words.assign(text=few_words["text"].str.replace(" cell ", f" cell {MARKUP} "))
    data.to_csv(tmp_path / "texts.csv", index=False)
    se.fit("text ~ era", data, dim=4, epochs=1, duplicates="keep", repair=False, progress=False).save(
        tmp_path / "model.socembed", corpus=True
    )
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    cells = [nbformat.v4.new_code_cell(CELL)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "coding.ipynb")
    folders = {f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "RUNTIME")}
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"]
    options += ["--LabApp.news_url=", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | folders | {"PATH": path}) as server:
        try:
            while not (files := [file for file in tmp_path.glob("RUNTIME/jpserver-*.json") if file.stat().st_size]):
                assert server.poll() is None
                time.sleep(0.2)
            running = json.loads(files[0].read_text())
            yield f"{running['url']}lab/tree/coding.ipynb?token={running['token']}"
        finally:
            server.terminate()


def run_cell(page):
    panel = "window.jupyterapp?.shell.currentWidget"
    page.wait_for_function(f"{panel}?.sessionContext?.session?.kernel?.status === 'idle'", timeout=SLOW)
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    page.locator(".socembed-coder blockquote, [data-mime-type$=stderr]").first.click(timeout=SLOW)
    assert page.locator("[data-mime-type$=stderr]").all_inner_texts() == []


def test_labels_outlast_a_reload_and_a_restart(page, notebook, tmp_path):
    def on_disk():
        expect(page.locator(".socembed-coder .status")).to_have_text("Saved in cell.csv", timeout=SLOW)
        return se.read_corpus(tmp_path / "cell.csv")["label"].dropna().tolist()

    page.goto(notebook)
    run_cell(page)
    coder = page.locator(".socembed-coder")
    expect(coder.locator("mark")).to_have_text("cell")
    expect(coder.locator("blockquote")).to_contain_text(MARKUP)
    assert not any(era in coder.inner_text() for era in ("early", "middle", "late"))
    page.keyboard.type("11n<b>plant</b>\n2201")
    assert on_disk() == ["prison"] * 2 + ["<b>plant</b>"] * 3 + ["cannot tell", "prison"]
    page.keyboard.press("ArrowLeft")
    page.keyboard.type("2njail\n")
    assert on_disk()[-2:] == ["<b>plant</b>", "jail"]
    page.keyboard.type("31")
    assert len(on_disk()) == 10
    page.keyboard.type("rj\tPrison")
    expect(coder.locator("[type=submit]")).to_contain_text("Merge into “prison”")
    page.keyboard.press("Enter")
    expected = ["prison"] * 2 + ["<b>plant</b>"] * 3 + ["cannot tell", "<b>plant</b>"] + ["prison"] * 3
    assert on_disk() == expected
    assert coder.locator("img, b").count() == 0

    page.evaluate("jupyterapp.commands.execute('docmanager:save')")
    page.reload()
    expect(coder.locator(".count")).to_have_text("Use 11. 10 of 12 coded", timeout=SLOW)

    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    run_cell(page)
    expect(coder.locator(".count")).to_have_text("Use 11. 10 of 12 coded")
    expect(coder.locator(".labels bdi")).to_have_text(["prison", "<b>plant</b>", "cannot tell"])
    assert on_disk() == expected
    page.keyboard.type("21")
    expect(coder.locator("blockquote")).to_contain_text("All 12 uses are coded")
    assert on_disk() == [*expected, "<b>plant</b>", "prison"]
