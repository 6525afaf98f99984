"""The manual agrees with itself and with the program."""
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [target.partition("#")[::2] for target in targets if "://" not in target]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in links(page):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} - {path for path, _ in links(PAGES[0])} == set()


@pytest.mark.parametrize("page, flags", [("reference.md", []), ("functions.md", ["--functions"])])
def test_generated_pages_are_current(tocsin, page, flags):
    remedy = " ".join(["run: build/tocsin reference", *flags, f"> docs/{page}"])
    assert (ROOT / "docs" / page).read_text() == tocsin.run("reference", *flags).stdout, remedy
