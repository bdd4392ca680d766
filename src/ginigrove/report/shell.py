"""Commands that can be pasted into the user's shell."""

import os
import re
import shlex


def shell_line(*words: object) -> str:
    quote = _for_windows if os.name == "nt" else shlex.quote
    return " ".join(["ginigrove", *(quote(str(word)) for word in words)])


def _for_windows(word: str) -> str:
    """Both cmd and PowerShell take < > & and | literally between double quotes."""
    return word if re.fullmatch(r"[\w./\\:-]+", word) else '"' + word.replace('"', '""') + '"'
