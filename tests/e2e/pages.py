"""The manual's pages, and the blocks and commands that they show."""
import re
from dataclasses import dataclass

from support import ROOT

PAGES = {str(path.relative_to(ROOT)).removeprefix("docs/"): path for path in [
    ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *sorted((ROOT / "examples").rglob("README.md"))]}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)
# A line, those that backslashes or an open double quote join to it, and any here-document.
COMMAND = r"""(?:'[^'\n]*'|"(?:\\.|[^"\\])*"|[ ]\#[^\n]*|\\.|[^\n])+(?:(?<=<<'END')\n.*?^END$)?"""


@dataclass(frozen=True)
class Command:
    text: str
    shown: str = ""  # What a `console` block says that it prints.


def blocks(page, *languages):
    return [text for language, text in FENCE.findall(PAGES[page].read_text()) if language in languages]


def prose(page):
    return FENCE.sub("", PAGES[page].read_text())


def commands(page):
    found = []
    for language, text in FENCE.findall(PAGES[page].read_text()):
        if language == "sh":
            found += [Command(line) for line in re.findall(COMMAND, text, re.M | re.S) if not line.startswith("#")]
        elif language == "console":
            found += [Command(*pair) for pair in re.findall(rf"^\$ ({COMMAND})\n(.*?)(?=^\$ |\Z)", text, re.M | re.S)]
    return found
