# SPDX-License-Identifier: MIT
"""Suspends an x86 guest so that its firmware can wake it.

On a wake-up SeaBIOS starts the other CPUs and counts them in, but QEMU has left the count and its
lock read-only. So the firmware does not wait, and takes their code away. Until Linux starts them
again they spin or run whatever is in memory, which stalls the guest and writes all over it.
"""

# The host bridge's PAM registers, from 0x59 on. The firmware protects itself again at each wake-up.
UNPROTECT = (r'printf "\x30\x33\x33\x33\x33\x33\x33" | dd bs=1 seek=89 conv=notrunc status=none '
             "of=/sys/bus/pci/devices/0000:00:00.0/config")

SUSPEND = f"{UNPROTECT}; echo mem >/sys/power/state"
NAP = f"echo +4 >/sys/class/rtc/rtc0/wakealarm; {SUSPEND}"  # the guest wakes by itself
