# SPDX-License-Identifier: MIT
"""A PCI board for a guest: QEMU's ivshmem-plain, with its receiver outside the guest."""
import signal

from .native import Background

SIZE = 4 << 20


def plug(guest, slot, backend, **device):
    """Adds a PCI device, once for each guest. `backend` is the QMP command that it needs first."""
    address = f"0000:00:{slot:02x}.0"
    if not any(each["slot"] == slot for each in guest.qmp("query-pci")[0]["devices"]):
        guest.qmp(backend.pop("execute"), **backend)
        guest.qmp("device_add", addr=f"{slot:x}", **device)
        guest.run(f"""echo 1 >/sys/bus/pci/rescan  # for a kernel with no PCI hotplug
            until ls /sys/bus/pci/devices/{address}/resource[12]; do sleep 0.05; done""")
    return address


class Board:
    """Record with `-o {board.output}`. `memory` is the file that holds the device's memory."""

    def __init__(self, guest, host):
        self.host, self.memory, self._receivers = host, guest.share / "board", []
        self.memory.touch()
        with open(self.memory, "r+b") as file:
            file.write(bytes(SIZE))
        backend = {"execute": "object-add", "qom-type": "memory-backend-file", "id": "board",
                   "mem-path": str(self.memory), "size": SIZE, "share": True}
        self.output = "pci:" + plug(guest, 0x10, backend, driver="ivshmem-plain", memdev="board")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for receiver in self._receivers:
            receiver.end(signal.SIGKILL, check=False)

    def receive(self, *options):
        """Starts `rubato receive` natively, in the test's folder, and returns it."""
        self._receivers.append(Background(self.host, "rubato", "receive", self.memory, *options))
        self._receivers[-1].expect("waiting for a recorder")
        return self._receivers[-1]
