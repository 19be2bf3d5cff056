import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_each_guarantee_cites_tests_and_they_exist():
    sources = (path.read_text(encoding="utf-8") for path in ROOT.glob("tests/**/test_*.py"))
    defined = {name for source in sources for name in re.findall(r"def (test_\w+)", source)}
    page = (ROOT / "docs/guarantees.md").read_text(encoding="utf-8")
    guarantees = [section for section in page.split("\n## ") if re.match(r"G\d", section)]
    assert ["`test_" in section for section in guarantees] == [True] * 6
    assert set(re.findall(r"`(test_\w+)`", page)) - defined == set()
