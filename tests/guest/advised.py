# SPDX-License-Identifier: MIT
"""A recorder in a guest, linked to a receiver there that runs plug-ins."""
import shlex
import signal

POLICY = "/sys/devices/system/cpu/cpufreq/policy"
CONTROL = "--control /tmp/plugins.sock"
DISK = """
    modprobe -a loop ext4
    truncate -s 96M /tmp/disk; mkfs.ext4 -q -b 4096 -E lazy_itable_init=0 /tmp/disk
    mount -o loop,noatime /tmp/disk /mnt
"""
READAHEAD = "/sys/block/loop0/queue/read_ahead_kb"


def link(*plugins, options=""):
    """The -o of a recorder whose receiver stores into /tmp/trace."""
    words = ["exec:rubato receive - -o /tmp/trace", CONTROL, options,
             *(f"--plugin {plugin}" for plugin in plugins)]
    return "-o " + shlex.quote(" ".join(words))


def until(guest, condition):
    __tracebackhide__ = True
    guest.run(f"until {condition}; do sleep 0.05; done", timeout=90)


def await_receiver(guest):
    until(guest, '[ -n "$(find /tmp/trace -name events_0 -size +0 2>/dev/null)" ]')


def slow_cpus(guest):
    """They run at their floor, which is 300 MHz."""
    guest.run("modprobe cpufreq_powersave")  # first, so that it is unloaded after its user
    guest.insmod("test_cpufreq")
    guest.run(f"echo powersave | tee {POLICY}*/scaling_governor")


class Recorder:
    def __init__(self, guest, options, *plugins, receiver=""):
        self.guest = guest
        guest.run("rm -rf /tmp/trace")
        self.job = guest.start(f"exec rubato record {options} {link(*plugins, options=receiver)}")
        await_receiver(guest)

    def stop(self, name="trace"):
        """Copies the trace to the shared folder, and returns what both ends printed."""
        self.job.signal(signal.SIGINT)
        result = self.job.wait()
        self.guest.run(f"cp -r /tmp/trace {name}")
        return result.stdout + result.stderr
