// SPDX-License-Identifier: MIT
#include "consumer/read/dump/codec.h"

#include <stdlib.h>
#if HAVE_ZLIB
#define ZLIB_CONST
#include <zlib.h>
#endif
#if HAVE_LZO
#include <lzo/lzo1x.h>
#endif
#if HAVE_SNAPPY
#include <snappy-c.h>
#endif
#if HAVE_ZSTD
#include <zstd.h>
#endif

struct codec {
	bool ready;
#if HAVE_ZLIB
	z_stream zlib;
#endif
#if HAVE_ZSTD
	ZSTD_DCtx *zstd;
#endif
};

const char *codec_missing(u32 flags)
{
#if !HAVE_ZLIB
	if (flags & CODEC_ZLIB)
		return "zlib";
#endif
#if !HAVE_LZO
	if (flags & CODEC_LZO)
		return "lzo";
#endif
#if !HAVE_SNAPPY
	if (flags & CODEC_SNAPPY)
		return "snappy";
#endif
#if !HAVE_ZSTD
	if (flags & CODEC_ZSTD)
		return "zstd";
#endif
	return NULL;
}

struct codec *codec_new(void)
{
	struct codec *codec = calloc(1, sizeof(*codec));

	if (!codec)
		return NULL;
	codec->ready = true;
#if HAVE_ZLIB
	codec->ready &= inflateInit(&codec->zlib) == Z_OK;
#endif
#if HAVE_LZO
	codec->ready &= lzo_init() == LZO_E_OK;
#endif
#if HAVE_ZSTD
	codec->zstd = ZSTD_createDCtx();
	codec->ready &= !!codec->zstd;
#endif
	if (codec->ready)
		return codec;
	codec_free(codec);
	return NULL;
}

void codec_free(struct codec *codec)
{
	if (!codec)
		return;
#if HAVE_ZLIB
	inflateEnd(&codec->zlib);
#endif
#if HAVE_ZSTD
	ZSTD_freeDCtx(codec->zstd);
#endif
	free(codec);
}

bool codec_expand(struct codec *codec, u32 flags, const u8 *input, size_t size, u8 *page,
		  size_t page_size)
{
	switch (flags) {
	case 0:
		memcpy(page, input, size < page_size ? size : page_size);
		return size == page_size;
#if HAVE_ZLIB
	case CODEC_ZLIB:
		inflateReset(&codec->zlib);
		codec->zlib.next_in = input;
		codec->zlib.avail_in = size;
		codec->zlib.next_out = page;
		codec->zlib.avail_out = page_size;
		return inflate(&codec->zlib, Z_FINISH) == Z_STREAM_END && !codec->zlib.avail_out;
#endif
#if HAVE_LZO
	case CODEC_LZO: {
		lzo_uint length = page_size;

		return lzo1x_decompress_safe(input, size, page, &length, NULL) == LZO_E_OK &&
		       length == page_size;
	}
#endif
#if HAVE_SNAPPY
	case CODEC_SNAPPY: {
		size_t length = page_size;

		return snappy_uncompress((const char *)input, size, (char *)page, &length) ==
			       SNAPPY_OK &&
		       length == page_size;
	}
#endif
#if HAVE_ZSTD
	case CODEC_ZSTD:
		return ZSTD_decompressDCtx(codec->zstd, page, page_size, input, size) == page_size;
#endif
	default:
		return false;
	}
}
