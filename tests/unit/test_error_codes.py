import re
from pathlib import Path

from crawler.model.errors import ErrorCode
from crawler.model.work import State

TEXT = (Path(__file__).parents[2] / "docs/errors.md").read_text()


def test_each_code_has_one_row_with_a_state_a_cause_and_a_remedy():
    rows = re.findall(r"^\| `(\w+)` \| (.+?) \| .+? \| .+? \|$", TEXT, re.M)
    assert sorted(code for code, _ in rows) == sorted(ErrorCode)
    assert {state.strip("`") for _, states in rows for state in states.split(", ")} <= set(State)
