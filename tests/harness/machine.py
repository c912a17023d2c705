# SPDX-License-Identifier: MIT
"""What a guest is made of, and the QEMU arguments that make it."""
import os
from dataclasses import dataclass, fields

KERNELS = ("6.1", "6.12")


@dataclass(frozen=True)
class Arch:
    qemu: str
    cc: str
    board: tuple
    cpu: str
    console: str


# By Debian's name. Emulating five-level paging and `rep movsb` is slow, so those are off.
ARCHES = {
    "amd64": Arch("qemu-system-x86_64", "gcc", ("-machine", "pc"), "max,-la57,-erms,-fsrm",
                  "ttyS0"),
}


@dataclass(frozen=True, order=True)
class Machine:
    arch: str = "amd64"
    kernel: str = KERNELS[0]
    cpus: int = 2
    memory: int = 1024  # MiB
    nodes: int = 1  # NUMA nodes, which share CPUs and memory evenly
    icount: bool = False  # the clock advances 1 ns per instruction
    old_cpu: bool = False  # the kernel does not trust the TSC
    cold: bool = False  # a whole boot from the stock image, with KASLR
    systemd: bool = False  # process 1 is systemd; the guest serves one test only
    append: str = ""  # kernel arguments
    qemu: tuple = ()  # QEMU arguments; {share} stands for the shared folder

    def __str__(self):
        changed = [f.name if f.type is bool or f.name in ("append", "qemu")
                   else f"{f.name}{getattr(self, f.name)}" for f in fields(self)
                   if f.name != "kernel" and getattr(self, f.name) != f.default]
        return "-".join([self.kernel, *changed])

    @property
    def kvm(self):
        return os.environ.get("RUBATO_KVM") == "1" and not (self.icount or self.old_cpu)

    @property
    def resumable(self):
        """Whether a saved boot can stand in for a new one."""
        return not (self.cold or self.qemu or self.kvm)

    def qemu_command(self):
        arch = ARCHES[self.arch]
        return [arch.qemu, *arch.board, "-nodefaults", "-no-user-config", "-no-reboot",
                "-display", "none", "-nic", "none", "-smp", str(self.cpus), "-m", str(self.memory),
                *self._processor(arch), *self._numa(), "-append", self._kernel_arguments(arch)]

    def _processor(self, arch):
        if self.kvm:
            return ["-accel", "kvm", "-cpu", "host"]
        # Linux grants a constant TSC to an Intel CPU of this age.
        model = "" if self.old_cpu else ",vendor=GenuineIntel,family=6,model=60"
        accel = ["tcg", "-icount", "shift=0,sleep=off"] if self.icount else ["tcg,thread=multi"]
        return ["-accel", *accel, "-cpu", arch.cpu + model]

    def _numa(self):
        if self.nodes == 1:
            return []
        arguments = ["-smp", f"sockets={self.cpus}"]
        for node in range(self.nodes):
            first, end = (n * self.cpus // self.nodes for n in (node, node + 1))
            arguments += [
                "-object", f"memory-backend-ram,id=ram{node},size={self.memory // self.nodes}M",
                "-numa", f"node,nodeid={node},memdev=ram{node},cpus={first}-{end - 1}"]
        return arguments

    def _kernel_arguments(self, arch):
        words = [f"console={arch.console}", "loglevel=5", "panic=-1", "mitigations=off",
                 "no_timer_check", "cryptomgr.notests", "sysctl.kernel.hung_task_timeout_secs=60"]
        if not self.old_cpu:
            words.append("tsc=reliable")
        if self.icount:
            # QEMU 7.2 hangs if all CPUs start at boot. The guest's init starts the others.
            words.append("maxcpus=1")
        return " ".join([*words, self.append])
