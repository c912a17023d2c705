# SPDX-License-Identifier: MIT
"""One QEMU process, from its start until the agent answers.

A boot takes seconds, so the first one of each machine is saved just before it mounts the host's
folders (which would forbid saving it), and later guests resume from there.
"""
import hashlib
import json
import shlex
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

from . import HARNESS, HarnessError, stale_code
from .channel import Channel, GuestLost
from .console import excerpt, from_first_trouble

BOOT_SECONDS = 180
SAVED_BOOTS = 8  # for each kernel, at about 150 MB each


class Share(NamedTuple):
    tag: str
    host: Path
    writable: bool = False
    guest: Path = None  # by default the host's path


def _escape(path):
    return str(path).replace(",", ",,")


class Qemu:
    def __init__(self, machine, kernel, initramfs, shares):
        self._console = tempfile.TemporaryFile("a")
        self._console_path = Path(f"/proc/self/fd/{self._console.fileno()}")
        self._process, self._sockets, self._asking = None, [], threading.Lock()
        image = kernel.image if machine.cold else kernel.vmlinux
        command = [*machine.qemu_command(), "-kernel", str(image), "-initrd", str(initramfs)]
        saved = self._saved_boot(kernel, command, shares) if machine.resumable else None
        folder = next(share.host for share in shares if share.writable)
        command += [word.replace("{share}", str(folder)) for word in machine.qemu]
        try:
            if saved and saved.exists():
                self._resume(command, shares, saved)
            else:
                self._boot(command, shares, saved)
            self._mount(shares, machine)
        except (OSError, GuestLost) as error:
            fault, said = self.own_fault(), excerpt(self.log())
            self.stop()
            if saved:
                saved.unlink(missing_ok=True)
            kind = stale_code.StaleAtBoot if fault else GuestLost
            raise kind(f"the guest did not start: {fault or error}\n{said}") from None
        except BaseException:
            self.stop()
            raise

    def log(self):
        """What the kernel and QEMU have printed."""
        return self._console_path.read_text(errors="replace")

    def last_words(self):
        status = self._process.poll()
        return excerpt(self.log()) + ("" if status is None else f"QEMU's status is {status}\n")

    def qmp(self, command, **arguments):
        with self._asking:
            return self._ask(command, arguments)

    def _ask(self, command, arguments):
        request = {"execute": command, "arguments": arguments}
        self._monitor.sendall(json.dumps(request).encode())
        for line in self._replies:
            reply = json.loads(line)
            if "error" in reply:
                raise HarnessError(f"QMP {command}: {reply['error']['desc']}")
            if "return" in reply:
                return reply["return"]
        raise GuestLost(f"QEMU ended during {command}")

    def own_fault(self):
        """Why the guest has died or hangs, if QEMU is to blame."""
        trouble = from_first_trouble(self.log())
        if trouble and not stale_code.SYMPTOM_OF_LOOP.match(trouble):
            return stale_code.find_oops(trouble)
        try:
            return stale_code.find_loop(self) if self._sockets else ""
        except (OSError, GuestLost):
            return ""  # it has ended

    def press_reset(self):
        """RAM keeps its contents. The next boot talks on a new connection."""
        name = f"port{len(self._sockets)}"
        self.qmp("stop")
        with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
            address = {"type": "unix", "data": {"path": f"{folder}/port"}}
            listener.bind(address["data"]["path"])
            listener.listen()
            self.qmp("device_del", id="port")
            self._port.shutdown(socket.SHUT_RDWR)
            self.qmp("chardev-add", id=name,
                     backend={"type": "socket", "data": {"addr": address, "server": False}})
            self.qmp("device_add", driver="virtserialport", id="port", chardev=name)
            self._port, _ = listener.accept()
        self._sockets.append(self._port)
        self.qmp("set-action", reboot="reset")
        self.qmp("system_reset")
        self.qmp("cont")
        self._await_boot()
        self.qmp("set-action", reboot="shutdown")
        self._mount(*self._mounted)

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
        for connection in self._sockets:
            connection.close()

    @staticmethod
    def _saved_boot(kernel, command, shares):
        program = shutil.which(command[0])
        if not program:
            raise HarnessError(f"{command[0]} is missing: tests/packages lists what to install")
        identity = [command, [share.tag for share in shares], Path(program).stat().st_mtime,
                    Path(__file__).read_text()]
        return kernel.root / f"boot-{hashlib.sha256(repr(identity).encode()).hexdigest()[:12]}"

    def _start(self, command, shares):
        (self._port, port), (self._monitor, monitor) = socket.socketpair(), socket.socketpair()
        self._sockets = [self._port, self._monitor]
        command = [
            # QEMU must not outlive a harness that is killed.
            "setpriv", "--pdeathsig", "KILL", *command,
            "-chardev", f"file,id=console,append=on,path={self._console_path}",
            "-serial", "chardev:console",
            "-chardev", f"socket,id=monitor,fd={monitor.fileno()}", "-mon", "monitor,mode=control",
            "-chardev", f"socket,id=port,fd={port.fileno()}",
            "-device", "virtio-serial-pci,max_ports=2",
            "-device", "virtserialport,id=port,chardev=port"]
        for share in shares:
            command += ["-virtfs", f"local,path={_escape(share.host)},mount_tag={share.tag},"
                        "security_model=none,multidevs=remap"
                        + ("" if share.writable else ",readonly=on")]
        log = self._console
        with port, monitor:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True,
                pass_fds=[port.fileno(), monitor.fileno(), log.fileno()])
        self._monitor.settimeout(BOOT_SECONDS)
        self._replies = self._monitor.makefile()
        self.qmp("qmp_capabilities")

    def _boot(self, command, shares, saved):
        self._start(command, shares)
        self._await_boot()
        if saved:
            self._save(saved)

    def _await_boot(self):
        self._port.settimeout(BOOT_SECONDS)
        if self._port.recv(64) != b"booted\n":
            raise GuestLost("QEMU ended")
        self._port.settimeout(None)

    def _save(self, saved):
        older = sorted(saved.parent.glob("boot-*"), key=lambda path: -path.stat().st_mtime)
        for path in older[SAVED_BOOTS - 1:]:
            path.unlink()
        partial = saved.with_suffix(".partial")
        self.qmp("stop")
        self.qmp("migrate-set-parameters", **{"max-bandwidth": 1 << 40})
        self.qmp("migrate", uri=f"exec:cat >{shlex.quote(str(partial))}")
        while (status := self.qmp("query-migrate").get("status")) not in ("completed", "failed"):
            time.sleep(0.02)
        if status == "completed":
            partial.rename(saved)
        self.qmp("cont")

    def _resume(self, command, shares, saved):
        saved.touch()
        self._start([*command, "-incoming", f"exec:cat {shlex.quote(str(saved))}"], shares)
        while self.qmp("query-status")["status"] == "inmigrate":
            time.sleep(0.01)
        self.qmp("cont")

    def _mount(self, shares, machine):
        self._mounted = shares, machine
        orders = [f"date -s @{time.time():.0f} >dev/null"]
        # A folder is mounted before those inside it.
        for share in sorted(shares, key=lambda share: share.guest or share.host):
            if share.tag in ("usr", "etc"):
                orders.append(f"overlay {share.tag}")
            else:
                options = "rw" if share.writable else "ro,cache=loose"
                path = str(share.guest or share.host)
                orders.append(shlex.join(["share", share.tag, options, path]))
        if machine.systemd:
            orders.append(f"exec switch_root /new {shlex.quote(str(HARNESS / 'start-systemd'))}")
        self._port.sendall(f"{'; '.join(orders)}\n".encode())
        self.channel = Channel(self._port, self.own_fault, machine.patience)
        if not self.channel.wait_for(lambda: self.channel.ready, BOOT_SECONDS):
            raise GuestLost("its agent is silent")
