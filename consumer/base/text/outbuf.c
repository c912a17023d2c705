// SPDX-License-Identifier: MIT
#include "consumer/base/text/outbuf.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define BUFFER_SIZE (64 << 10) /* what a pipe holds */

int outbuf_flush(struct outbuf *output)
{
	if (output->fd < 0)
		return output->failure;
	for (size_t done = 0; done < output->length && !output->failure;) {
		ssize_t written = write(output->fd, output->data + done, output->length - done);

		if (written >= 0)
			done += written;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ output->fd, POLLOUT }, 1, -1);
		else if (errno != EINTR)
			output->failure = -errno;
	}
	output->length = 0;
	return output->failure;
}

char *outbuf_make_room(struct outbuf *output, size_t size)
{
	if (outbuf_flush(output))
		return NULL;
	if (output->capacity - output->length < size) {
		size_t capacity = MAX(2 * output->length + size, BUFFER_SIZE);
		char *data = realloc(output->data, capacity);

		if (!data) {
			output->failure = -ENOMEM;
			return NULL;
		}
		output->data = data;
		output->capacity = capacity;
	}
	return output->data + output->length;
}

void outbuf_append(struct outbuf *output, const void *bytes, size_t size)
{
	char *to = outbuf_reserve(output, size);

	if (to)
		outbuf_commit(output, put_bytes(to, bytes, size));
}

void outbuf_release(struct outbuf *output)
{
	free(output->data);
	*output = (struct outbuf){ .fd = output->fd };
}

char *put_large(char *to, u64 value)
{
	return put_eight_digits(put_unsigned(to, value / 100000000), value % 100000000);
}

static char *put_digits(char *to, u64 value, u32 bits)
{
	char *end = to + (63 - __builtin_clzll(value | 1)) / bits + 1;

	for (char *at = end; at > to; value >>= bits)
		*--at = "0123456789abcdef"[value & ((1U << bits) - 1)];
	return end;
}

char *put_hex(char *to, u64 value)
{
	return put_digits(put_literal(to, "0x"), value, 4);
}

char *put_octal(char *to, u64 value)
{
	*to = '0';
	return put_digits(to + !!value, value, 3);
}
