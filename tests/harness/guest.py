# SPDX-License-Identifier: MIT
"""A running guest, as tests and benchmarks see it."""
import re
import shlex
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from . import (BUILD, HARNESS, ROOT, HarnessError, build, console, device, initramfs, kernel,
               sysroot)
from .channel import GuestLost
from .lock import Turn
from .machine import ARCHES
from .process import run
from .qemu import Qemu, Share

STUCK_TASKS = r"""
for task in /proc/[0-9]*/task/*; do
    read -r stat <$task/stat || continue
    set -- ${stat##*) }
    [[ $1 == D ]] || (( !($7 & 0x200000) && $4 > 1 && $4 != $$ )) || continue
    echo "${stat%) *}) $1"; echo "$(<$task/stack)"
done
"""


@contextmanager
def shared_folder(keep=lambda: False):
    """A new folder for guests to share. Its parent is private."""
    parent = Path(tempfile.mkdtemp(prefix="rubato-")).resolve()
    share = parent / "share"
    share.mkdir()
    share.chmod(0o755)
    try:
        yield share
    finally:
        if not keep():
            shutil.rmtree(parent, ignore_errors=True)


def copying_to(folder, *programs):
    """A script that fills an x86 guest's folder with these programs and their libraries."""
    paths = [shutil.which(name, path=f"{build.PLAIN.bin}:/usr/bin:/usr/sbin") for name in programs]
    libraries = set(re.findall(r"(?<=[\t ])/\S+", run("ldd", *paths, check=False).stdout))
    return (f"mkdir -p {folder}/bin; cp {shlex.join(paths)} {folder}/bin; "
            f"cp --parents {shlex.join(libraries)} {folder}")


class Guest:
    """Waits for its turn, then boots. share is writable, and has one path on both sides."""

    def __init__(self, machine, share):
        self.machine, self.share = machine, share
        self.kernel = kernel.get(machine.kernel, machine.arch)
        self.dir = share  # where scripts start
        self.spoiled = False
        self._log_seen, self._harmed = 0, False
        self.tree = build.tree_for(machine.arch)
        image = initramfs.get(self.kernel, ARCHES[machine.arch])
        BUILD.mkdir(parents=True, exist_ok=True)
        system, modules = Path("/"), self.kernel.modules
        if machine.busybox:
            system = device.image(machine.arch)
            modules = system / "usr/lib/modules"
        elif machine.foreign:
            system = sysroot.get(machine.arch)
        shares = [Share("usr", system / "usr"), Share("etc", system / "etc"),
                  Share("modules", modules, guest=Path("/usr/lib/modules")),
                  Share("source", ROOT), Share("build", BUILD), Share("share", share, True)]
        self.turn = Turn()
        try:
            self._qemu = Qemu(machine, self.kernel, image, shares)
        except BaseException:
            self.turn.end()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()

    @property
    def is_sound(self):
        """Whether it can still run scripts, spoiled or not. A cold one may have been suspended."""
        return not (self._harmed or self._qemu.channel.closed or self.machine.cold)

    def stop(self):
        """Cuts the power."""
        self.spoiled = self._harmed = True
        self._qemu.stop()
        self.turn.end()

    def press_reset(self):
        """As a watchdog would. Returns once it has booted again, with its RAM as it was."""
        self.spoiled = True
        self._qemu.press_reset()

    def start(self, script, strict=True, echo=None):
        """Starts a bash script as root and returns its Job. If strict, any failure ends it."""
        built, system = shlex.quote(str(self.tree.bin)), "/usr/sbin:/usr/bin"
        path = f"{system}:{built}" if self.machine.busybox else f"{built}:{system}"
        setup = (f"export HOME=/root PATH={path}; "
                 f"export RUBATO_PLUGIN_PATH={shlex.quote(build.PLAIN.plugin_path)}; "
                 f"cd {shlex.quote(str(self.dir))}; {'set -e -o pipefail; ' if strict else ''}")
        return self._qemu.channel.start(setup + script, script, echo)

    def run(self, script, timeout=60, check=True):
        """Runs a bash script to its end and returns its Result."""
        __tracebackhide__ = True
        job = self.start(script)
        try:
            return job.wait(timeout, check)
        except GuestLost as error:
            self.spoiled = self._harmed = True
            raise GuestLost(f"{error}{self.stuck_tasks()}") from None

    def stuck_tasks(self):
        try:
            return "\n" + self.start(STUCK_TASKS, strict=False).wait(5, check=False).stdout
        except GuestLost:
            return "\nThe guest does not answer.\n" + self._qemu.last_words()

    def move_into_memory(self, *programs):
        """Before an x86 guest suspends, since the host's folders hang afterwards.

        Later scripts start in /tmp, and have only bash, BusyBox and these programs.
        """
        self.spoiled = True
        self.run(f"""
            echo N >/sys/module/printk/parameters/console_suspend  # or an oops goes unseen
            {copying_to("/tmp/usr", "bash", "busybox", *programs)}
            cd /tmp; usr/bin/busybox --install usr/bin
            for folder in {BUILD} {ROOT} /etc; do usr/bin/mount -t tmpfs none $folder; done
            usr/bin/mount --bind usr /usr""")
        self.dir = Path("/tmp")

    def module(self, name):
        """The path of rubato.ko or a test module, built for this guest's kernel."""
        return build.module(self.kernel, name)

    def insmod(self, name, **parameters):
        """Loads rubato or a test module. One that uses rubato's symbols loads that first."""
        __tracebackhide__ = True
        self.run(self._insmod_command(name) + "".join(
            " " + shlex.quote(f"{key}={int(value) if isinstance(value, bool) else value}")
            for key, value in parameters.items()))

    def install(self, *names):
        """Lets modprobe find these modules, as if they were installed."""
        rules = "\n".join(f"install {name} {self._insmod_command(name)} $CMDLINE_OPTS"
                          for name in names)
        self.run(f"mkdir -p /run/modprobe.d; echo {shlex.quote(rules)} >>/run/modprobe.d/test.conf")

    def _insmod_command(self, name):
        path = self.module(name)
        command = f"/sbin/insmod {shlex.quote(str(path))}"
        if b"depends=rubato" in path.read_bytes():
            return f"[ -d /sys/module/rubato ] || {self._insmod_command('rubato')}; {command}"
        return command

    def qmp(self, command, **arguments):
        return self._qemu.qmp(command, **arguments)

    def console(self):
        return self._qemu.log()

    def take_trouble(self):
        """Returns the console's text since the last call if it shows a warning, oops or lockup."""
        log = self._qemu.log()
        text, self._log_seen = log[self._log_seen:], len(log)
        if not console.from_first_trouble(text):
            return ""
        self.spoiled = self._harmed = True
        return text

    def last_words(self):
        """The end of its console, if it has died."""
        return self._qemu.last_words() if self._qemu.channel.closed else ""

    def emulator_fault(self):
        """How QEMU has killed or hung the guest, if it has and the kernel was well until then."""
        return self._qemu.own_fault()

    def remember(self):
        """Notes the state that reset() returns to."""
        if not self.machine.busybox:
            self.run(f"source {shlex.quote(str(HARNESS / 'reset.sh'))}; remember")

    def reset(self):
        """Undoes what a test did. If that fails the guest is spoiled, and the cause is returned."""
        self.dir = self.share
        self.spoiled |= self._qemu.channel.closed or self.machine.systemd or self.machine.busybox
        if self.spoiled:
            return ""
        try:
            self.run(f"source {shlex.quote(str(HARNESS / 'reset.sh'))}; restore")
        except HarnessError as error:
            self.spoiled = True
            return error
        return ""
