# SPDX-License-Identifier: MIT
"""Writes crash dumps. Memory is a dictionary from physical addresses to bytes."""
import ctypes
import struct
import zlib

PAGE = 4096
ELF_MACHINES = {"x86_64": 62, "aarch64": 183, "armv7l": 40, "ppc64le": 21}
CODECS = {"raw": 0, "zlib": 1, "lzo": 2, "snappy": 4, "zstd": 0x20}


def elf_headers(sizes, machine="x86_64", info="", left_out=0):
    """Segments are unaligned, like QEMU's. Each is followed by `left_out` bytes not stored."""
    wide = machine != "armv7l"
    notes = struct.pack("<III8s6s2x", 5, 6, 1, b"CORE", b"status")
    if info:
        notes += struct.pack("<III12s", 11, len(info), 0, b"VMCOREINFO") + info.encode()

    def segment(kind, offset, address, size, extra):
        if wide:
            return struct.pack("<IIQQQQQQ", kind, 7, offset, 0, address, size, size + extra, 0)
        return struct.pack("<8I", kind, offset, 0, address, size, size + extra, 7, 0)

    count, entry = len(sizes) + 1, 56 if wide else 32
    section = struct.pack("<44xI16x" if wide else "<28xI32x", count)
    header = struct.pack("<4sBBB9xHHI" + ("QQQ" if wide else "III") + "I6H", b"\x7fELF", 1 + wide,
                         1, 1, 4, ELF_MACHINES[machine], 1, 0, 128, 64, 0, 8, entry,
                         min(count, 0xffff), 64, 1, 0).ljust(64, b"\0")
    offset = 128 + count * entry
    table = [segment(4, offset, 0, len(notes), 0)]
    offset += len(notes)
    for address, size in sizes.items():
        table.append(segment(1, offset, address, size, left_out))
        offset += size
    return b"".join([header, section, *table, notes])


def elf(memory, *arguments, **options):
    sizes = {address: len(data) for address, data in memory.items()}
    return b"".join([elf_headers(sizes, *arguments, **options), *memory.values()])


def compress(codec, page):
    if codec in ("raw", "zlib"):
        return zlib.compress(page, 1) if codec == "zlib" else page
    out = ctypes.create_string_buffer(2 * len(page))
    size, room = ctypes.c_size_t(len(page)), ctypes.c_size_t(len(out))
    if codec == "zstd":
        return out[:ctypes.CDLL("libzstd.so.1").ZSTD_compress(out, room, page, size, 1)]
    if codec == "lzo":
        ctypes.CDLL("liblzo2.so.2").lzo1x_1_compress(page, size, out, ctypes.byref(room),
                                                     ctypes.create_string_buffer(1 << 17))
    else:
        ctypes.CDLL("libsnappy.so.1").snappy_compress(page, size, out, ctypes.byref(room))
    return out[:room.value]


def kdump_headers(count, bitmap_size, codec, machine="x86_64", info="", page=PAGE, base=0):
    wide = machine != "armv7l"
    header = struct.pack("<8sI260x65s65x" + ("22x" if wide else "10x") + "5I", b"KDUMP   ", 6,
                         machine.encode(), CODECS[codec], page, 1, 2 * bitmap_size // page, count)
    if wide:
        details = struct.pack("<QII16xQQ48xQ", 0, 31, 0, page + 128, len(info), count)
    else:
        details = struct.pack("<III12xQI", base, 31, 0, page + 128, len(info))
    details = details.ljust(128, b"\0") + info.encode()
    return header.ljust(page, b"\0") + details.ljust(page, b"\0")


def kdump(memory, codec="zlib", machine="x86_64", info="", page=PAGE, base=0):
    """As makedumpfile writes it: pages of zeros share their data, and ARM counts from `base`."""
    pages = {(address - base + at) // page: data[at:at + page]
             for address, data in memory.items() for at in range(0, len(data), page)}
    count = max(pages) + 1
    bitmap = bytearray(-(-count // (8 * page)) * page)
    for number in pages:
        bitmap[number // 8] |= 1 << number % 8
    head = kdump_headers(count, len(bitmap), codec, machine, info, page, base) + bytes(bitmap) * 2

    zeros_at = len(head) + 24 * len(pages)
    descriptors, stored, offset = [], [bytes(page)], zeros_at + page
    for _, data in sorted(pages.items()):
        if data == stored[0]:
            descriptors.append(struct.pack("<QIIQ", zeros_at, page, 0, 0))
            continue
        packed = compress(codec, data)
        data, flags = (packed, CODECS[codec]) if len(packed) < page else (data, 0)
        descriptors.append(struct.pack("<QIIQ", offset, len(data), flags, 0))
        stored.append(data)
        offset += len(data)
    return b"".join([head, *descriptors, *stored])


FLAT_HEADER = struct.pack(">16sQQ", b"makedumpfile\0\x7f\xe1?", 1, 1).ljust(4096, b"\0")
FLAT_END = struct.pack(">qq", -1, -1)


def flat_record(offset, data):
    return struct.pack(">QQ", offset, len(data)) + data


def flatten(image, random, largest=70000):
    """Shuffled records, some of them written before with junk, and none for zeros."""
    pieces, at = [], 0
    while at < len(image):
        pieces.append((at, image[at:at + random.randint(1, largest)]))
        at += len(pieces[-1][1])
    needed = [piece for piece in pieces[:-1] if any(piece[1])] + pieces[-1:]
    junk = [(at + len(data) // 3, random.randbytes(len(data) // 2))
            for at, data in needed if random.random() < 0.3]
    random.shuffle(needed)
    return b"".join([FLAT_HEADER, *(flat_record(*piece) for piece in junk + needed), FLAT_END])


def merged(memory):
    """Joins adjacent segments."""
    runs = []
    for address, data in sorted(memory.items()):
        if runs and runs[-1][0] + len(runs[-1][1]) == address:
            runs[-1][1] += data
        else:
            runs.append([address, bytearray(data)])
    return runs


def find_all(memory, pattern):
    found = []
    for address, data in merged(memory):
        at = -1
        while (at := data.find(pattern, at + 1)) >= 0:
            found.append(address + at)
    return found


class Kernel:
    """RAM with page tables in it, for one kind of machine."""

    # Machine, page size, the bits of address that each level takes, and the linear map's address.
    KINDS = {
        "x86-4-levels": ("x86_64", 4096, (9, 9, 9, 9), 0xffff888000000000),
        "x86-5-levels": ("x86_64", 4096, (9, 9, 9, 9, 9), 0xff11000000000000),
        "arm64-4k": ("aarch64", 4096, (9, 9, 9, 9), 0xffff000000000000),
        "arm64-4k-39-bits": ("aarch64", 4096, (9, 9, 9), 0xffffff8000000000),
        "arm64-64k": ("aarch64", 65536, (6, 13, 13), 0xffff000000000000),
        "arm": ("armv7l", 4096, (12, 8), 0xc0000000),
        "arm-lpae": ("armv7l", 4096, (2, 9, 9), 0xc0000000),
    }
    RAM = 0x40000000

    def __init__(self, kind, size=1 << 20):
        self.kind = kind
        self.machine, self.page, self.levels, self.linear = self.KINDS[kind]
        self.ram = bytearray(size)
        self.root = self.RAM + self.page * 4
        self.free = self.root + self.page * 4

    @property
    def info(self):
        bits = sum(self.levels) + self.page.bit_length() - 1
        return f"PAGESIZE={self.page}\n" + {
            "x86_64": f"SYMBOL(init_top_pgt)={0xffffffff80000000 + self.root + 0x200000:x}\n"
                      f"NUMBER(phys_base)=-2097152\nNUMBER(pgtable_l5_enabled)={bits // 57}\n",
            "aarch64": f"SYMBOL(swapper_pg_dir)={0xffff800000000000 + self.root:x}\n"
                       f"NUMBER(kimage_voffset)=0xffff800000000000\nNUMBER(VA_BITS)={bits}\n",
            "armv7l": f"SYMBOL(swapper_pg_dir)={self.linear + self.root - self.RAM:x}\n"
                      + "CONFIG_ARM_LPAE=y\n" * (self.kind == "arm-lpae"),
        }[self.machine]

    def allocate(self):
        self.free += self.page
        return self.free - self.page

    def write(self, address, data):
        self.ram[address - self.RAM:address - self.RAM + len(data)] = data

    def map(self, virtual, physical, huge=False):
        code = "<I" if self.kind == "arm" else "<Q"
        to_table, to_huge, to_page = {"arm": (1, 0x402, 0x12)}.get(
            self.kind, (0x63, 0xe3 | 1 << 63, 0x63 | 1 << 63) if self.machine == "x86_64"
            else (3, 0x401 | 1 << 54, 0x403 | 1 << 54))
        table, shift = self.root, sum(self.levels) + self.page.bit_length() - 1
        for depth, bits in enumerate(self.levels, 1):
            shift -= bits
            at = table - self.RAM + (virtual >> shift) % (1 << bits) * struct.calcsize(code)
            if depth == len(self.levels) - huge:
                return struct.pack_into(code, self.ram, at,
                                        physical | (to_huge if huge else to_page))
            table = struct.unpack_from(code, self.ram, at)[0] & -self.page or self.allocate()
            struct.pack_into(code, self.ram, at, table | to_table)

    def dump(self, form):
        memory = {self.RAM: bytes(self.ram)}
        if form == "elf":
            return elf(memory, self.machine, self.info)
        return kdump(memory, form, self.machine, self.info, self.page,
                     self.RAM * (self.machine == "armv7l"))
