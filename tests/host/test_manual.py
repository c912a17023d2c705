# SPDX-License-Identifier: MIT
"""The manuals keep up with the programs, and with each other."""
import re

from harness import ROOT


def test_every_command_and_option_is_in_the_manual(rubato):
    manual = (ROOT / "docs/man/rubato.1.scd").read_text()
    headings = " ".join(re.findall(r"^## (.*)", manual, re.MULTILINE)).split()
    commands = rubato("--complete", "").stdout.split()
    options = {option for command in commands
               for option in rubato("--complete", command, "-").stdout.split()}
    assert {"record", "--events"} <= {*commands, *options}
    assert [command for command in commands if command not in headings] == []
    assert sorted(options - set(re.findall(r"--[a-z-]+", manual))) == []


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    def targets(page):
        links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
        return {(page.parent / link).resolve() for link in links}

    pages = set(ROOT.glob("docs/*.md"))
    for page in (*pages, ROOT / "README.md", ROOT / "tests/README.md"):
        assert [target for target in targets(page) if not target.exists()] == [], page
    assert pages - targets(ROOT / "README.md") == set()
