import json
import runpy

from pages import ROOT


def test_the_readmes_chart_shows_the_current_figures() -> None:
    script = runpy.run_path(str(ROOT / "bench/readme_chart.py"))
    is_current = json.dumps(script["figures"]()).encode() in script["CHART"].read_bytes()
    assert is_current, "docs/performance.md has other figures: run bench/readme_chart.py"
