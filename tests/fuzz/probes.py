# SPDX-License-Identifier: MIT
from host.probed import SHOP, build, noted

ARM64, ARM = b"\xb7\0", b"\x28\0"


def seeds(host):
    data = noted(host, "-4@%r8d 1@%ah -2@-6(%rbp) 8@$-3 8f@%xmm0 8@8+variable(%rip)").read_bytes()
    yield b"usdt:!:app:site text=$arg1:string\0" + data
    for machine, nop in (ARM64, b"\x1f\x20\x03\xd5"), (ARM, b"\0\xf0\x20\xe3"):
        data = noted(host, "-4@w1 8@[sp, 24] 4@[fp, #-8] -4@#5 4@r2").read_bytes()
        data = data.replace(b"\x55\x48\x89\xe5\x90\x90\x5d\xc3", 2 * nop)
        yield b"usdt:!\0" + data[:18] + machine + data[20:]
    data = build(host, "shop", SHOP, "-O2 -Wl,-z,noseparate-code,-z,norelro", "c++").read_bytes()
    yield b"uretprobe:!:sort_out x=$retval\0" + data
    yield b"uretprobe:!:hand_on_quietly\0" + data
    yield b"uprobe:!:shop::Cart::add(const char *, const std::string &) const+4\0" + data
    yield b"uprobe:!:shop::twice<long>, kprobe:vfs_read, usdt:app:*\0" + data
