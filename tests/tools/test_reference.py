from pathlib import Path

from bgterm.tools.reference import markdown


def test_the_tool_reference_is_current():
    page = Path(__file__).parents[2] / "docs" / "tools.md"
    assert page.read_text() == markdown(), "run python -m bgterm.tools.reference > docs/tools.md"
