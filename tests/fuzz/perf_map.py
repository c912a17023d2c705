# SPDX-License-Identifier: MIT
def seeds(host):
    yield b"7f0000001000 20 JS:*first a.js:1\n7f0000001010 2000 second\n7f0000001000 20 third\n"
    yield (b"0x00007f00 0x0000018 void Shop.add(int)\r\n\n7F00\t8\tagain\r\n"
           b"ffffffffffffffff 2 x\n10 1")
