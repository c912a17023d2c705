/* SPDX-License-Identifier: MIT */
/* The compressions of makedumpfile's pages. trace-cmd's files use two of them. */
#ifndef RUBATO_DUMP_CODEC_H
#define RUBATO_DUMP_CODEC_H

#include "common/types.h"

/* As in a dump's status and a page's flags. */
#define CODEC_ZLIB 0x01
#define CODEC_LZO 0x02
#define CODEC_SNAPPY 0x04
#define CODEC_ZSTD 0x20

struct codec;

/* The name of a compression among the flags that this build lacks, or NULL. */
const char *codec_missing(u32 flags);

struct codec *codec_new(void);
void codec_free(struct codec *codec);

/* Returns whether the input was sound, and filled the page exactly. */
bool codec_expand(struct codec *codec, u32 flags, const u8 *input, size_t size, u8 *page,
		  size_t page_size);

#endif
