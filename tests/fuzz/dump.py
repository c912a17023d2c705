# SPDX-License-Identifier: MIT
from random import Random

from host import dumps


def seeds(host):
    memory = {0x1000: b"a needle".ljust(2 * dumps.PAGE, b"\0"), 0x8000: b"ab" * 2048}
    for image in [dumps.elf({0x1000: b"a needle", 0x1004: b"needle"}),
                  *(dumps.kdump(memory, codec) for codec in dumps.CODECS)]:
        yield image
        yield dumps.flatten(image, Random(0), 300)
    for kind in dumps.Kernel.KINDS:
        kernel = dumps.Kernel(kind, 16 * dumps.Kernel.KINDS[kind][1])
        kernel.map(kernel.linear, kernel.RAM)
        yield dumps.flatten(kernel.dump("lzo"), Random(0), 2000)
        if kernel.page == dumps.PAGE:
            yield kernel.dump("elf")
