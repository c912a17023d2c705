// SPDX-License-Identifier: MIT
/* What the JSON and the CTF text of a schema have in common. */
#include <errno.h>
#include <stdio_ext.h>
#include <stdlib.h>

#include "consumer/format/schema/internal.h"

void schema_uuid_format(const u8 *uuid, char text[SCHEMA_UUID_TEXT_SIZE])
{
	for (int i = 0; i < RUBATO_UUID_SIZE; i++) {
		if (i == 4 || i == 6 || i == 8 || i == 10)
			*text++ = '-';
		text += snprintf(text, 3, "%02x", uuid[i]);
	}
}

int schema_render(const struct schema *schema, int (*print)(FILE *, const struct schema *),
		  char **text, size_t *length)
{
	char *buffer = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&buffer, &size);
	bool failed;
	int err;

	if (!out)
		return -ENOMEM;
	__fsetlocking(out, FSETLOCKING_BYCALLER);
	err = print(out, schema);
	failed = ferror(out);
	if (fclose(out) || failed || !buffer)
		err = -ENOMEM;
	if (err) {
		free(buffer);
		return err;
	}
	*text = buffer;
	*length = size;
	return 0;
}
