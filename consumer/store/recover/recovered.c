// SPDX-License-Identifier: MIT
#include "consumer/store/recover/recovered.h"

int recovered_describe(struct recovered *trace, const u8 uuid[RUBATO_UUID_SIZE],
		       struct error *error)
{
	struct sink_file *json = &trace->files[0], *metadata = &trace->files[1];
	struct recording *recording = &trace->recording;
	char why[SCHEMA_ERROR_SIZE];
	int ret = schema_from_json(json->data, json->size, &recording->schema, why);

	if (ret)
		return error_set(error, ret, "its schema cannot be used: %s", why);
	if (memcmp(schema_description(recording->schema)->uuid, uuid, RUBATO_UUID_SIZE))
		return error_set(error, -EBADMSG, "its schema is another trace's");

	json->name = SCHEMA_JSON_PATH;
	metadata->name = SCHEMA_METADATA_PATH;
	ret = schema_to_metadata(recording->schema, &metadata->data, &metadata->size);
	if (!ret)
		ret = recording_list_types(recording);
	return ret ? error_errno(error, ret, "cannot describe it") : 0;
}

void recovered_release(struct recovered *trace)
{
	for (size_t i = 0; i < ARRAY_SIZE(trace->files); i++)
		free(trace->files[i].data);
	free(trace->recording.types);
	schema_free(trace->recording.schema);
}
