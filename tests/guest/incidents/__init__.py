# SPDX-License-Identifier: MIT
"""The corpus of planted incidents and healthy runs. tests/README.md says how to add one."""
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from harness import HarnessError

FOLDER = Path(__file__).resolve().parent
CAUSES = ("runnable interrupt quota idle frequency reclaim block running sleeping stopped fault "
          "swap memory-limit io-limit dirty oom network steal lock").split()
# A clock that counts instructions keeps a busy host from adding stalls of its own.
MACHINES = {"two-cpus": {"kernel": "6.12", "icount": True},
            "one-cpu": {"kernel": "6.12", "icount": True, "cpus": 1},
            "real-time": {"kernel": "6.12"}}


@dataclass(frozen=True)
class Incident:
    """A script, and the lines `# KEY: VALUE` at its head."""

    script: Path
    victim: str | None = None
    cause: str | None = None
    culprit: str | None = None
    function: str | None = None
    report: str = ""
    needs: str = ""
    machine: str = "two-cpus"
    speed: str = "slow"

    @property
    def name(self):
        return self.script.stem

    @property
    def healthy(self):
        return self.script.parent.name == "healthy"

    @property
    def options(self):
        return shlex.split(self.report)

    def log(self, folder):
        """What its script printed, beside the trace."""
        return folder / f"{self.name}.log"


def _read(script):
    head = script.read_text().split("\n\n")[0]
    incident = Incident(script, **dict(re.findall(r"^# ([a-z]+): (.+)$", head, re.MULTILINE)))
    if not incident.healthy and not (incident.victim and incident.cause in CAUSES):
        raise HarnessError(f"{script} needs a victim, and one of the causes {', '.join(CAUSES)}")
    if incident.machine not in MACHINES:
        raise HarnessError(f"{script}: the machines are {', '.join(MACHINES)}")
    return incident


CORPUS = [_read(script) for script in sorted(FOLDER.glob("*/*.sh"))]
