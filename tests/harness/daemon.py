# SPDX-License-Identifier: MIT
"""rubatod in a guest, at its usual socket."""
import signal

from .guest import Guest
from .native import Rubato
from .process import Result

# Mounts a file system on /mnt that fsfreeze can hang.
SMALL_DISK = """
    modprobe -a loop ext4
    truncate -s 32M /tmp/disk; mkfs.ext4 -q /tmp/disk; mount -o loop /tmp/disk /mnt
"""


def use_route(guest, route: str) -> None:
    """Has new traces record as "generated" the events that can be, or all as "bridged"."""
    value = ["bridged", "generated"].index(route)
    guest.run(f"echo {value} >/sys/module/rubato/parameters/generated_probes")


def marks(rubato: Rubato, trace) -> list:
    return [event["fields"]["text"] for event in rubato.events(trace, "-e", "mark")]


class Daemon:
    config = "/tmp/config"  # in the guest's memory, like the state folder
    state = "/tmp/state"

    def __init__(self, guest: Guest):
        self.guest, self.job = guest, None

    def __enter__(self) -> "Daemon":
        self.start()
        return self

    def __exit__(self, *exception) -> None:
        if self.guest.spoiled:
            return
        if self.job.status is not None:
            self.start()
        self.kill(signal.SIGINT)

    def start(self) -> None:
        """Returns once it has taken over the traces that were running."""
        self.job = self.guest.start(f"exec rubatod --config {self.config} --state {self.state}")
        self.job.expect("rubatod: ready")

    def kill(self, number: int = signal.SIGKILL) -> Result:
        self.job.signal(number)
        return self.job.wait(check=False)

    @property
    def log(self) -> str:
        return self.job.stderr

    def status(self, name: str = None) -> dict:
        """What `status --format json` prints, or only its entry for one trace."""
        report = self.guest.run(f"rubato status {name or ''} --format json", check=False).json()
        return report["traces"][0] if name else report
