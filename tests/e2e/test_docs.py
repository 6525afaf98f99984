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


def unknown_names(text):
    """The paths that the tree lacks, and each `function()` that the C file named last before it does not define."""
    source = ""
    for name, is_new in re.findall(r"`([^`\n]+)`( \(new\))?", text):
        if re.fullmatch(r"(actors|config|include|operators|runtime|tests|tools)/[\w/.]*", name) and not is_new:
            if not any((ROOT / f"{name}{suffix}").exists() for suffix in ("", ".c", ".h")):
                yield name
            elif name.endswith(".c"):
                source = (ROOT / name).read_text()
        elif re.fullmatch(r"\w+\(\)", name) and not re.search(rf"^\w.*[ *]{name[:-2]}\(", source, re.M):
            yield name


@pytest.mark.parametrize("page", ["architecture.md", "extending.md"])
def test_the_files_and_functions_that_a_guide_names_exist(page):
    wrong = "`actors/none.c`, `actors/task.c`: `task_step()`, `chain_flush()`"
    assert list(unknown_names(wrong)) == ["actors/none.c", "chain_flush()"]
    assert list(unknown_names(prose(ROOT / "docs" / page))) == []
