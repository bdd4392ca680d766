import re
from pathlib import Path

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import Notice

ROOT = Path(__file__).parents[2]


def test_the_manual_explains_every_code_and_no_other():
    listed = set()
    for page in ("commands", "tables", "columns"):
        text = (ROOT / "docs" / f"{page}.md").read_text("utf-8")
        section = text.partition("\n## Warnings\n")[2].partition("\n## ")[0]
        for cell in re.findall(r"^\| (`.*?) \|", section, re.MULTILINE):
            listed.update(re.findall(r"`(\w+)`", cell))
    assert listed == set(Code)


def test_a_code_is_plain_text_to_a_users_program():
    notice = Notice(Code.LEAKAGE, "A message.")
    assert notice.code == "leakage" and "code='leakage'" in repr(notice)
    assert type(notice.to_dict()["code"]) is str
