import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_options_page_is_current():
    page = runpy.run_path(str(ROOT / "tools/options_reference.py"))["page"]()
    assert "## ArborZEstimator" in page
    written = (ROOT / "docs/options.md").read_text(encoding="utf-8")
    assert written == page, "run: python tools/options_reference.py"
