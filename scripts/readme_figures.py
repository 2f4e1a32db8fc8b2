"""Draw the README's two pictures. It needs the extra `test`, and Chromium."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import socembed as se

IMAGES = Path(__file__).parents[1] / "docs" / "images"

res = se.fit("text ~ decade + party", se.datasets.load_sotu())
res.plot_curve("power", "year").figure.savefig(IMAGES / "curve.png", dpi=120)
with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
    res.report(["welfare"]).save(report := Path(folder, "report.html"))
    browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1000, "height": 900})
    page.goto(report.as_uri())
    page.get_by_role("link", name="welfare").first.click()
    page.screenshot(path=IMAGES / "report.png")
