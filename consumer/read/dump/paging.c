// SPDX-License-Identifier: MIT
/* The kernel's virtual addresses, from its page tables. VMCOREINFO says where those start. */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>

#include "consumer/base/map.h"
#include "consumer/read/dump/format.h"

#define LEVELS_MAX 5
#define X86_KERNEL_IMAGE 0xffffffff80000000ULL
/* A kernel maps its memory once, and parts of it again. Tables that do much more are damaged. */
#define ALIASES_MAX 8
#define ALIAS_ALLOWANCE (64ULL << 20)

enum entry_format {
	ENTRY_X86,
	ENTRY_ARM_LONG,
	ENTRY_ARM_SHORT
};

enum entry_kind {
	ENTRY_ABSENT,
	ENTRY_TABLE,
	ENTRY_PAGE
};

struct walk {
	enum entry_format format;
	u64 root;
	u64 root_address; /* that the root's first entry maps */
	u64 first_address; /* of the kernel */
	u64 frame_mask;
	int levels;
	u8 shifts[LEVELS_MAX + 1]; /* an entry of level N maps 1 << shifts[N]; pages are level 0 */

	struct dump *dump;
	struct dump_reader *reader;
	struct map visited; /* the frames of tables */
	u64 budget;
};

static void set_levels(struct walk *walk, int page_shift, int address_bits)
{
	for (int shift = page_shift; shift < address_bits; shift += page_shift - 3)
		walk->shifts[walk->levels++] = shift;
	walk->shifts[walk->levels] = address_bits;
	walk->frame_mask = (1ULL << 48) - (1ULL << page_shift);
}

static bool describe_x86(const struct dump *dump, struct walk *walk)
{
	u64 root, phys_base, five_levels = 0, encrypted = 0;
	int bits;

	if (!dump_info_number(dump, "SYMBOL(init_top_pgt)", &root) ||
	    !dump_info_number(dump, "NUMBER(phys_base)", &phys_base))
		return false;
	dump_info_number(dump, "NUMBER(pgtable_l5_enabled)", &five_levels);
	dump_info_number(dump, "NUMBER(sme_mask)", &encrypted);
	bits = five_levels ? 57 : 48;

	set_levels(walk, 12, bits);
	walk->format = ENTRY_X86;
	walk->frame_mask = ((1ULL << 52) - 4096) & ~encrypted;
	walk->root = root - X86_KERNEL_IMAGE + phys_base;
	walk->root_address = -(1ULL << bits);
	walk->first_address = -(1ULL << (bits - 1));
	return true;
}

static bool describe_arm64(const struct dump *dump, struct walk *walk)
{
	u64 root, offset, page_size, bits, unused_bits;

	if (!dump_info_number(dump, "SYMBOL(swapper_pg_dir)", &root) ||
	    !dump_info_number(dump, "NUMBER(kimage_voffset)", &offset) ||
	    !dump_info_number(dump, "PAGESIZE", &page_size) ||
	    !dump_info_number(dump, "NUMBER(VA_BITS)", &bits))
		return false;
	/* On a CPU with fewer bits a level is dropped, but with 64 KiB pages the root stays whole. */
	if (page_size != 65536 && dump_info_number(dump, "NUMBER(TCR_EL1_T1SZ)", &unused_bits))
		bits = 64 - unused_bits;
	if ((page_size != 4096 && page_size != 16384 && page_size != 65536) || bits < 36 ||
	    bits > 52)
		return false;

	set_levels(walk, __builtin_ctzll(page_size), bits);
	walk->format = ENTRY_ARM_LONG;
	walk->root = root - offset;
	walk->first_address = walk->root_address = -(1ULL << bits);
	return true;
}

static bool describe_arm(const struct dump *dump, struct walk *walk)
{
	const struct extents *ram = &dump->spaces[DUMP_PHYSICAL];
	u64 root, linear;

	if (!ram->count || !dump_info_number(dump, "SYMBOL(swapper_pg_dir)", &root))
		return false;
	/* The root is near the start of the linear map, and the modules lie just below that. */
	linear = root & 0xf0000000;
	walk->root = (ram->items->start & -(2ULL << 20)) + (root - linear);
	walk->first_address = linear - (16 << 20);
	if (dump_info(dump, "CONFIG_ARM_LPAE")) {
		set_levels(walk, 12, 32);
		walk->format = ENTRY_ARM_LONG;
		walk->frame_mask &= (1ULL << 40) - 1;
	} else {
		walk->format = ENTRY_ARM_SHORT;
		walk->levels = 2;
		memcpy(walk->shifts, (u8[]){ 12, 20, 32 }, 3);
	}
	return true;
}

static enum entry_kind decode_arm_short(u64 entry, int level, u64 address, u64 *frame)
{
	u64 size;

	if (!(entry & 3))
		return ENTRY_ABSENT;
	if (level && (entry & 3) == 1) {
		*frame = entry & ~0x3ffULL;
		return ENTRY_TABLE;
	}
	/* Supersections and large pages repeat one entry sixteen times. */
	if (level)
		size = entry & (1 << 18) ? 16 << 20 : 1 << 20;
	else
		size = entry & 2 ? 4096 : 65536;
	*frame = (entry & -size) + address % size;
	return ENTRY_PAGE;
}

static enum entry_kind decode(const struct walk *walk, u64 entry, int level, u64 address,
			      u64 *frame)
{
	bool leads_on = walk->format == ENTRY_X86 ? !(entry & 0x80) : entry & 2;

	if (walk->format == ENTRY_ARM_SHORT)
		return decode_arm_short(entry, level, address, frame);
	if (!(entry & 1))
		return ENTRY_ABSENT;
	*frame = entry & walk->frame_mask;
	if (level && leads_on)
		return ENTRY_TABLE;
	*frame &= -(1ULL << walk->shifts[level]);
	return ENTRY_PAGE;
}

/* Maps the parts of a page that the dump stores, which leaves out devices. */
static int map_page(struct walk *walk, u64 address, u64 size, u64 frame)
{
	const struct extents *physical = &walk->dump->spaces[DUMP_PHYSICAL];

	for (const struct extent *stored = extents_from(physical, frame);
	     stored && stored->start < frame + size; stored = extents_next(physical, stored)) {
		u64 start = MAX(frame, stored->start),
		    length = MIN(frame + size, stored->end) - start;
		u64 at = address + (start - frame), cost = MAX(length, DUMP_PAGE_MIN);
		int ret;

		if (cost > walk->budget)
			return -EBADMSG;
		walk->budget -= cost;
		ret = extents_add(&walk->dump->spaces[DUMP_VIRTUAL], at,
				  MIN(length, UINT64_MAX - at), start);
		if (ret)
			return ret;
	}
	return 0;
}

/* x86's espfix area and KASAN's shadow use one table thousands of times. The first use counts. */
static int first_visit(struct walk *walk, u64 frame)
{
	const struct extent *stored = extents_from(&walk->dump->spaces[DUMP_PHYSICAL], frame);

	if (!stored || stored->start > frame || map_find(&walk->visited, MAP_KEY(frame)))
		return 0;
	return map_add(&walk->visited, MAP_KEY(frame)) ? 1 : -ENOMEM;
}

static int walk_table(struct walk *walk, int level, u64 table, u64 base)
{
	size_t count = (size_t)1 << (walk->shifts[level + 1] - walk->shifts[level]);
	size_t width = walk->format == ENTRY_ARM_SHORT ? sizeof(u32) : sizeof(u64);
	u64 span = 1ULL << walk->shifts[level];
	int ret = first_visit(walk, table);
	u8 *entries;

	if (ret <= 0)
		return ret;
	entries = malloc(count * width);
	if (!entries)
		return -ENOMEM;
	ret = dump_read(walk->reader, table, entries, count * width);
	if (ret == -ENODATA) {
		walk->dump->truncated = true;
		ret = count = 0;
	}

	for (size_t i = 0; i < count && !ret; i++) {
		u64 address = base + i * span, entry = 0, frame;
		enum entry_kind kind;

		if (address + (span - 1) < walk->first_address)
			continue;
		memcpy(&entry, entries + i * width, width);
		kind = decode(walk, entry, level, address, &frame);
		if (kind == ENTRY_TABLE)
			ret = walk_table(walk, level - 1, frame, address);
		else if (kind == ENTRY_PAGE)
			ret = map_page(walk, address, span, frame);
	}
	free(entries);
	return ret;
}

int dump_map_kernel(struct dump *dump, struct error *error)
{
	static bool (*const describe[])(const struct dump *, struct walk *) = {
		[DUMP_X86_64] = describe_x86,
		[DUMP_ARM64] = describe_arm64,
		[DUMP_ARM] = describe_arm,
	};
	struct walk walk = { .dump = dump };
	int ret;

	if (!describe[dump->machine](dump, &walk))
		return dump_refuse(error, -ENOENT,
				   "the dump has no VMCOREINFO that leads to the page tables",
				   "use physical addresses, or give QEMU -device vmcoreinfo");
	if (dump_reader_new(dump, &walk.reader))
		return error_no_memory(error);

	extents_free(&dump->spaces[DUMP_VIRTUAL]);
	walk.budget = ALIASES_MAX * extents_size(&dump->spaces[DUMP_PHYSICAL]) + ALIAS_ALLOWANCE;
	ret = walk_table(&walk, walk.levels - 1, walk.root, walk.root_address);
	map_release(&walk.visited);
	dump_reader_free(walk.reader);
	if (!ret && dump->spaces[DUMP_VIRTUAL].count)
		return 0;

	extents_free(&dump->spaces[DUMP_VIRTUAL]);
	if (ret && ret != -EBADMSG)
		return error_errno(error, ret, "cannot read the kernel's page tables");
	return dump_refuse(error, -EBADMSG,
			   "the kernel's page tables are damaged, or not in the dump",
			   "use physical addresses");
}
