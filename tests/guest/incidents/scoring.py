# SPDX-License-Identifier: MIT
"""Holds a report against what was planted."""
import json
import re
from dataclasses import dataclass, field

from harness.process import run

PATH_TOLERANCE = 0.01


@dataclass
class Score:
    """Each list has a sentence for each thing that is wrong."""

    findings: list
    blame: list = field(default_factory=list)
    function: list = field(default_factory=list)
    paths: list = field(default_factory=list)

    @property
    def misses(self):
        return self.blame + self.function + self.paths

    def __str__(self):
        first = self.findings[0]["text"] if self.findings else "(no finding)"
        return "\n".join([*self.misses, f"> {first}"])


def _differences(found, planted):
    return [f"the {key} is {found[key]}, not {value}" for key, value in planted.items()
            if found[key] != value]


def _blame(incident, finding, log):
    planted = {"victim": incident.victim, "cause": incident.cause, "culprit": incident.culprit}
    found = {"cause": finding.get("cause")}
    for role in ("victim", "culprit"):
        task = finding.get(role) or {}
        found[role], found[f"{role}'s tid"] = task.get("comm"), task.get("tid")
    for role, tid in re.findall(r"^the (victim|culprit) is (\d+)$", log, re.MULTILINE):
        planted[f"{role}'s tid"] = int(tid)
    return _differences(found, planted)


def _function(incident, finding):
    role = "culprit" if incident.culprit else "victim"
    key, task = f"{role}'s function", finding.get(role) or {}
    return _differences({key: task.get("function")}, {key: incident.function})


def _paths(findings, spans):
    """With --around, a path is that of one of the spans."""
    wrong = []
    for number, finding in enumerate(findings, 1):
        total = sum(part["duration_ns"] for part in finding.get("path") or [])
        length = next((span["fields"]["duration"] for span in spans
                       if 0 <= span["time"] - finding["time"] <= span["fields"]["duration"]),
                      finding["duration_ns"])
        if abs(total - length) > PATH_TOLERANCE * length:
            wrong.append(f"the path of finding {number} adds up to {total} ns, not {length}")
    return wrong


def _spans(incident, folder, rubato):
    if "--around" not in incident.options:
        return []
    listing = run(rubato, "print", folder / incident.name, "-e", "span:mark", "--format", "json")
    return [json.loads(line) for line in listing.stdout.splitlines()]


def score(incident, folder, rubato):
    """Reports on the incident's trace in that folder, with that program."""
    findings = run(rubato, "report", folder / incident.name, *incident.options, "--format", "json",
                   "--view", "findings").json()["findings"]
    result = Score(findings, paths=_paths(findings, _spans(incident, folder, rubato)))
    if incident.healthy:
        result.blame = [f"it is healthy, yet has findings: {len(findings)}"] if findings else []
        return result
    first = findings[0] if findings else {}
    result.blame = _blame(incident, first, incident.log(folder).read_text())
    if incident.function:
        result.function = _function(incident, first)
    return result
