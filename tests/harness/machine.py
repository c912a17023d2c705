# SPDX-License-Identifier: MIT
"""What a guest is made of, and the QEMU arguments that make it."""
import os
from dataclasses import dataclass, fields

from . import CACHE
from .lock import locked
from .process import run
from .sysroot import HOST

KERNELS = ("6.1", "6.12")
ALL_KERNELS = (*KERNELS, "newest", "rt", "debug")
RESERVED_OFFSET = 288 << 20  # in RAM: above the kernel, and below what is loaded at the top


@dataclass(frozen=True)
class Arch:
    qemu: str
    board: str
    cpu: str
    console: str
    triplet: str
    flavour: str  # of Debian's kernel
    kbuild: str  # the kernel's name for it

    @property
    def cc(self):
        return f"{self.triplet}-gcc"


# By Debian's name. Emulating five-level paging and `rep movsb` is slow, so those are off.
ARCHES = {
    HOST: Arch("qemu-system-x86_64", "pc", "max,-la57,-erms,-fsrm", "ttyS0", "x86_64-linux-gnu",
               "amd64", "x86"),
    "arm64": Arch("qemu-system-aarch64", "virt", "cortex-a53", "ttyAMA0", "aarch64-linux-gnu",
                  "arm64", "arm64"),
    "armhf": Arch("qemu-system-arm", "virt,highmem=off", "cortex-a7", "ttyAMA0",
                  "arm-linux-gnueabihf", "armmp", "arm"),
}


@dataclass(frozen=True, order=True)
class Machine:
    arch: str = HOST
    kernel: str = KERNELS[0]
    cpus: int = 2
    memory: int = 1024  # MiB
    nodes: int = 1  # NUMA nodes, which share CPUs and memory evenly
    icount: bool = False  # the clock advances 1 ns per instruction
    paced: bool = False  # with icount: idle time passes in real time, so outsiders can keep up
    old_cpu: bool = False  # the kernel does not trust the TSC
    cold: bool = False  # a whole boot from the stock image, with KASLR; no other survives a suspend
    systemd: bool = False  # process 1 is systemd; the guest serves one test only
    busybox: bool = False  # ARM: a device with only BusyBox and Rubato; it serves one test
    reserved: int = 0  # KiB of RAM at reserved_at, set aside by memmap= or the device tree
    append: str = ""  # kernel arguments
    qemu: tuple = ()  # QEMU arguments; {share} stands for the shared folder

    def __str__(self):
        changed = [f.name if f.type is bool or f.name in ("append", "qemu")
                   else f"{f.name}{getattr(self, f.name)}" for f in fields(self)
                   if f.name not in ("arch", "kernel") and getattr(self, f.name) != f.default]
        return "-".join([self.kernel, *([self.arch] if self.foreign else []), *changed])

    @property
    def foreign(self):
        return self.arch != HOST

    @property
    def reserved_at(self):
        return (1 << 30 if self.foreign else 0) + RESERVED_OFFSET

    @property
    def reserved_parameters(self):
        """What rubato.ko needs to find that RAM."""
        by_address = self.reserved and not self.foreign
        return {"memmap": f"{self.reserved}K${self.reserved_at:#x}"} if by_address else {}

    @property
    def kvm(self):
        return os.environ.get("RUBATO_KVM") == "1" and not (
            self.icount or self.old_cpu or self.foreign)

    @property
    def patience(self):
        """How many times as long as usual its kernel may take."""
        return 10 if self.kernel == "debug" else 1

    @property
    def resumable(self):
        """Whether a saved boot can stand in for a new one."""
        return not (self.cold or self.qemu or self.kvm)

    def qemu_command(self):
        arch = ARCHES[self.arch]
        command = [arch.qemu, "-machine", arch.board, "-nodefaults", "-no-user-config",
                   "-no-reboot", "-display", "none", "-nic", "none", "-smp", str(self.cpus),
                   "-m", str(self.memory), *self._processor(arch), *self._numa()]
        if self.arch == "armhf" or (self.foreign and self.reserved):
            command += ["-dtb", str(self._device_tree(command))]
        return [*command, "-append", self._kernel_arguments(arch)]

    def _device_tree(self, command):
        region = f"-{self.arch}-{self.reserved}" if self.reserved else ""
        tree = CACHE / f"device-trees/{self.cpus}-{self.memory}{region}.dtb"
        with locked(tree.with_suffix(".lock")):
            if not tree.exists():
                partial = tree.with_suffix(".partial")
                run(*command, "-machine", f"dumpdtb={partial}")
                if self.arch == "armhf":
                    self._describe_pmu(partial)
                if self.reserved:
                    self._describe_reserved(partial)
                partial.rename(tree)
        return tree

    def _describe_pmu(self, tree):
        """QEMU emulates a 32-bit CPU's PMU, but leaves its node empty."""
        on_every_cpu = ((1 << self.cpus) - 1) << 8
        run("fdtput", "-ts", tree, "/pmu", "compatible", "arm,cortex-a7-pmu")
        run("fdtput", "-tu", tree, "/pmu", "interrupts", 1, 7, on_every_cpu | 4)

    def _describe_reserved(self, tree):
        parent, node = "/reserved-memory", f"/reserved-memory/rubato@{self.reserved_at:x}"
        run("fdtput", "-p", "-ts", tree, node, "compatible", "rubato,trace")
        run("fdtput", "-tu", tree, node, "reg", 0, self.reserved_at, 0, self.reserved << 10)
        run("fdtput", tree, node, "no-map")
        run("fdtput", tree, parent, "ranges")
        for cells in ("#address-cells", "#size-cells"):
            run("fdtput", "-tu", tree, parent, cells, 2)

    def _processor(self, arch):
        if self.kvm:
            return ["-accel", "kvm", "-cpu", "host"]
        # Linux grants a constant TSC to Intel CPUs up to this model; a later one must claim it.
        model = "" if self.old_cpu or self.foreign else ",vendor=GenuineIntel,family=6,model=58"
        if self.cold and not self.foreign:
            model += ",-cx16"  # after a suspend, QEMU 7.2's cmpxchg16b can corrupt the flags
        counted = f"shift=0,sleep={'on' if self.paced else 'off'}"
        accel = ["tcg", "-icount", counted] if self.icount else ["tcg,thread=multi"]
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
        if not self.cold:
            # QEMU translates a library anew at each address, which doubles the cost of an exec.
            words.append("norandmaps")
        if self.foreign:
            return " ".join([*words, self.append])
        if self.reserved:
            words.append(f"memmap={self.reserved}K${self.reserved_at:#x}")
        if not self.old_cpu:
            words.append("tsc=reliable")
        if self.kernel == "debug":
            words.append("acpi=noirq")  # with the checkers, interpreting the routing takes minutes
        if self.icount:
            # QEMU 7.2 hangs if all CPUs start at boot. The guest's init starts the others.
            words.append("maxcpus=1")
        return " ".join([*words, self.append])
