// SPDX-License-Identifier: MIT
/* The schema as CTF 1.8 metadata, for other tools. Rubato itself never reads it. */
#include <errno.h>
#include <stdio_ext.h>

#include "consumer/base/cleanup.h"
#include "consumer/format/schema/internal.h"
#include "consumer/format/schema/tsdl.h"

#define NS_PER_S 1000000000LL

/* CTF's names for these tie them to a clock. With none declared, babeltrace2 would invent one. */
struct counter_names {
	const char *event, *begin, *end;
};

static const struct counter_names with_clock = { "timestamp", "timestamp_begin", "timestamp_end" };
static const struct counter_names without_clock = { "counter", "begin_counter", "end_counter" };

/* The graph channel has a clock of its own, and so its own copy of each type that holds a time. */
static const char *prefix_of(int channel)
{
	return channel == CHANNEL_GRAPH ? "graph_" : "";
}

bool schema_has_clock(const struct schema *schema)
{
	const struct rubato_counter_description *counter = &schema_description(schema)->counter;
	u32 telling = RUBATO_COUNTER_SHARED | RUBATO_COUNTER_SCALES | RUBATO_COUNTER_STOPS_IN_IDLE;

	return (counter->properties & telling) == RUBATO_COUNTER_SHARED && counter->width == 64 &&
	       counter->max_hz;
}

/* u32 and s32; then xu32 and xs32 for hex, ou32 and os32 for octal. */
void tsdl_print_integer_types(FILE *out)
{
	static const struct {
		const char *prefix;
		int base;
	} bases[] = { { "", 10 }, { "x", 16 }, { "o", 8 } };

	for (size_t i = 0; i < ARRAY_SIZE(bases); i++)
		for (int is_signed = 0; is_signed < 2; is_signed++)
			for (int bits = 8; bits <= 64; bits *= 2)
				fprintf(out,
					"typealias integer { size = %d; align = 8; signed = %d; base = %d; } := %s%c%d;\n",
					bits, is_signed, bases[i].base, bases[i].prefix,
					is_signed ? 's' : 'u', bits);
	fputs("typealias integer { size = 8; align = 8; encoding = UTF8; } := utf8;\n\n", out);
}

static void print_setting(FILE *out, const char *key, const char *text)
{
	fprintf(out, "\t%s = \"", key);
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (*at == '"' || *at == '\\')
			putc('\\', out);
		putc(*at < ' ' || *at == 0x7f ? '?' : *at, out);
	}
	fputs("\";\n", out);
}

void tsdl_print_environment(FILE *out, const struct schema_description *trace)
{
	fprintf(out,
		"env {\n"
		"\tdomain = \"kernel\";\n"
		"\ttracer_name = \"rubato\";\n"
		"\tformat_version = %u;\n",
		RUBATO_FORMAT_VERSION);
	print_setting(out, "tracer_version", trace->version);
	print_setting(out, "trace_name", trace->name);
	print_setting(out, "hostname", trace->host);
	print_setting(out, "boot_id", trace->boot_id);
	print_setting(out, "kernel_release", trace->kernel);
	print_setting(out, "machine", trace->machine);
	print_setting(out, "counter", trace->counter.name);
	fputs("};\n\n", out);
}

static void print_trace(FILE *out, const struct schema_description *trace)
{
	char uuid[SCHEMA_UUID_TEXT_SIZE];

	schema_uuid_format(trace->uuid, uuid);
	fprintf(out,
		"trace {\n"
		"\tmajor = 1;\n"
		"\tminor = 8;\n"
		"\tuuid = \"%s\";\n"
		"\tbyte_order = le;\n"
		"\tpacket.header := struct { xu32 magic; u8 uuid[16]; u32 stream_id; };\n"
		"};\n\n",
		uuid);
	tsdl_print_environment(out, trace);
}

/* CTF wants the wall time at which the counter was zero, as seconds and cycles. */
static void print_clock(FILE *out, const struct schema *schema, int channel)
{
	const struct rubato_counter_description *source = schema_counter(schema, channel);
	const struct schema_description *trace = schema_description(schema);
	bool is_clock = source->properties & RUBATO_COUNTER_IS_CLOCK;
	u64 counter = is_clock ? 0 : trace->anchor_counter, hz = source->max_hz;
	s64 wall_ns = (is_clock ? 0 : trace->anchor_boot_ns) + trace->wall_offset_ns;
	u64 ns = (wall_ns % NS_PER_S + NS_PER_S) % NS_PER_S;
	u64 seconds = wall_ns / NS_PER_S - (wall_ns % NS_PER_S < 0) - counter / hz;
	u64 cycles = ns * (hz / NS_PER_S) + ns * (hz % NS_PER_S) / NS_PER_S;

	if (cycles < counter % hz) {
		cycles += hz;
		seconds--;
	}
	fprintf(out,
		"clock {\n"
		"\tname = %scounter;\n"
		"\tfreq = %llu;\n"
		"\toffset_s = %lld;\n"
		"\toffset = %llu;\n"
		"\tabsolute = true;\n"
		"};\n\n",
		prefix_of(channel), hz, (s64)seconds, cycles - counter % hz);
}

static void print_anchor(FILE *out, const char *prefix, const char *counter, const char *edge)
{
	fprintf(out,
		"\t%scounter64 %s;\n"
		"\tu64 %s_boot_ns;\n"
		"\tu64 %s_raw_ns;\n"
		"\tu32 %s_uncertainty_ns;\n"
		"\tu32 %s_khz;\n"
		"\txu32 %s_flags;\n",
		prefix, counter, edge, edge, edge, edge, edge);
}

/* Mirrors struct rubato_packet_header and the record header of packet.h. seal.c edits it. */
static void print_headers(FILE *out, const struct schema *schema, int channel)
{
	const struct counter_names *names = schema_has_clock(schema) ? &with_clock : &without_clock;
	const char *prefix = prefix_of(channel);
	char mapping[64] = "";

	if (schema_has_clock(schema)) {
		print_clock(out, schema, channel);
		snprintf(mapping, sizeof(mapping), " map = clock.%scounter.value;", prefix);
	}
	fprintf(out,
		"typealias integer { size = %d; align = 1;%s } := %scounter20;\n"
		/* A struct takes its widest alignment, and the wide header starts within a byte. */
		"typealias integer { size = 64; align = 1;%s } := %scounter64;\n\n",
		RUBATO_STAMP_BITS, mapping, prefix, mapping, prefix);
	fprintf(out, "struct %spacket_context {\n", prefix);
	fputs("\tu16 version;\n"
	      "\txu16 flags;\n"
	      "\tu32 cpu_id;\n"
	      "\tu32 content_size;\n"
	      "\tu32 packet_size;\n"
	      "\tu64 packet_seq_num;\n"
	      "\tu64 events_discarded;\n"
	      "\tu64 written;\n"
	      "\tu32 events;\n"
	      "\txu32 checksum;\n",
	      out);
	print_anchor(out, prefix, names->begin, "begin");
	print_anchor(out, prefix, names->end, "end");
	fprintf(out,
		"};\n\n"
		"struct %srecord_header {\n"
		"\tenum : integer { size = %d; align = 1; } { narrow = 0 ... %u, wide = %u } id;\n"
		"\tvariant <id> {\n"
		"\t\tstruct { %scounter20 %s; } narrow;\n"
		"\t\tstruct { integer { size = %d; align = 1; } id; %scounter64 %s; } wide;\n"
		"\t} v;\n"
		"} align(8);\n\n",
		prefix, RUBATO_ID_BITS, RUBATO_ID_WIDE - 1, RUBATO_ID_WIDE, prefix, names->event,
		RUBATO_STAMP_BITS, prefix, names->event);
}

static void print_streams(FILE *out, const struct schema *schema, int channels)
{
	print_headers(out, schema, RUBATO_CHANNEL_EVENTS);
	if (channels > CHANNEL_GRAPH)
		print_headers(out, schema, CHANNEL_GRAPH);
	for (int channel = 0; channel < channels; channel++)
		fprintf(out,
			"stream {\n"
			"\tid = %d;\n"
			"\tpacket.context := struct %spacket_context;\n"
			"\tevent.header := struct %srecord_header;\n"
			"};\n\n",
			channel, prefix_of(channel), prefix_of(channel));
}

/* Readers strip the underscore, which keeps a name such as `align` from being a keyword. */
void tsdl_print_field(FILE *out, const struct schema_field *field)
{
	static const char *const bases[SCHEMA_DISPLAYS] = { [SCHEMA_HEX] = "x",
							    [SCHEMA_OCTAL] = "o",
							    [SCHEMA_SYMBOL] = "x",
							    [SCHEMA_FLAGS] = "x",
							    [SCHEMA_SIGNALS] = "x" };
	const char *name = field->name;

	if (field->type == SCHEMA_COMM)
		return;
	if (field->type == SCHEMA_SEQUENCE)
		fprintf(out, " u16 __%s_length;", name);
	if (field->type == SCHEMA_STRING || field->type == SCHEMA_CHARS)
		fprintf(out, " %s _%s", field->type == SCHEMA_STRING ? "string" : "utf8", name);
	else if (field->display == SCHEMA_REAL)
		fprintf(out, " floating_point { exp_dig = 11; mant_dig = 53; align = 8; } _%s",
			name);
	else
		fprintf(out, " %s%c%d _%s", bases[field->display] ?: "",
			field->is_signed ? 's' : 'u', field->size * 8, name);
	if (field->type == SCHEMA_SEQUENCE)
		fprintf(out, "[__%s_length]", name);
	else if (field->length)
		fprintf(out, "[%u]", field->length);
	putc(';', out);
}

static void print_class(FILE *out, const struct schema_class *class, int channel)
{
	fprintf(out, "event { name = \"%s\"; id = %u; stream_id = %d; fields := struct {",
		class->name, class->id, channel);
	for (u32 i = 0; i < class->field_count; i++)
		tsdl_print_field(out, &class->fields[i]);
	fputs(" }; };\n", out);
}

static int count_channels(const struct schema *schema)
{
	for (size_t i = 0; i < schema_class_count(schema); i++)
		if (schema_class_at(schema, i)->channel == CHANNEL_GRAPH)
			return STREAM_CHANNELS;
	return RUBATO_CHANNELS;
}

static void print_metadata(FILE *out, const struct schema *schema)
{
	int channels = count_channels(schema);

	fputs("/* CTF 1.8 */\n\n", out);
	tsdl_print_integer_types(out);
	print_trace(out, schema_description(schema));
	print_streams(out, schema, channels);
	for (size_t i = 0; i < schema_class_count(schema); i++) {
		const struct schema_class *class = schema_class_at(schema, i);

		print_class(out, class, class->channel);
		/* Any ring may hold anchors, and a CTF class belongs to one stream. */
		if (class->id == RUBATO_ID_ANCHOR)
			print_class(out, class, RUBATO_CHANNEL_FREQUENCY);
		if (class->id < RUBATO_ID_FIRST_ATTACHED && channels > CHANNEL_GRAPH)
			print_class(out, class, CHANNEL_GRAPH);
	}
}

int schema_to_metadata(const struct schema *schema, char **text, size_t *length)
{
	CLEANUP(free) char *buffer = NULL;
	size_t size;
	FILE *out = open_memstream(&buffer, &size);

	if (!out)
		return -ENOMEM;
	__fsetlocking(out, FSETLOCKING_BYCALLER);
	print_metadata(out, schema);
	if (ferror(out) | fclose(out) || !buffer)
		return -ENOMEM;
	*text = TAKE(buffer);
	*length = size;
	return 0;
}
