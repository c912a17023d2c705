// SPDX-License-Identifier: MIT
/* The options that both versions have. */
#include "consumer/base/array.h"
#include "consumer/read/import/dat/file.h"

enum option {
	OPTION_DATE = 1,
	OPTION_STATS,
	OPTION_CLOCK = 4,
	OPTION_UNAME,
	OPTION_OFFSET = 7,
	OPTION_CPU_COUNT,
	OPTION_COUNTER_RATE = 14
};

static u64 stated(const char *text, const char *label)
{
	const char *line = strstr(text, label);

	return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

/* A CPU's `stats` file, or the name of the instance that the next ones are of. */
static int take_stats(struct dat_file *file, const char *text)
{
	static const char heading[] = "\nBuffer: ";

	if (!strncmp(text, heading, strlen(heading))) {
		text += strlen(heading);
		file->stats_instance = import_keep(file->import, text, strcspn(text, "\n"));
		return 0;
	}
	if (strncmp(text, "CPU: ", strlen("CPU: ")) || file->stats_count == DAT_PIECES_MAX)
		return 0;
	if (array_grow(&file->stats, file->stats_count, sizeof(*file->stats)))
		return -ENOMEM;
	file->stats[file->stats_count++] = (struct dat_stats){
		.instance = file->stats_instance,
		.cpu = stated(text, "CPU: "),
		.events = stated(text, "\nentries: ") + stated(text, "\nread events: "),
		.overrun = stated(text, "\noverrun: "),
		.dropped = stated(text, "\ncommit overrun: ") + stated(text, "\ndropped events: "),
	};
	return 0;
}

/* As in "Linux host 6.1.0 x86_64". */
static void take_uname(struct dat_file *file, char *text)
{
	struct schema_description *about = &file->import->description;
	const char **const parts[] = { &about->host, &about->kernel, &about->machine };

	strsep(&text, " ");
	for (size_t i = 0; i < ARRAY_SIZE(parts) && text; i++) {
		const char *word = strsep(&text, " ");

		*parts[i] = import_keep(file->import, word, strnlen(word, DAT_NAME_SIZE));
	}
}

void dat_take_clock(struct dat_file *file, const char *text)
{
	const char *bracket = strchr(text, '[');
	const char *name = bracket ? bracket + 1 : text;
	size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-");

	if (length && length < RUBATO_COUNTER_NAME_SIZE)
		file->clock = import_keep(file->import, name, length);
}

static int take_text_option(struct dat_file *file, u16 id, struct dat_cursor *data)
{
	CLEANUP(free) char *text = dat_take_text(data, data->end - data->at);

	if (!text)
		return 0;
	switch (id) {
	case OPTION_DATE:
		file->import->description.wall_offset_ns = strtoull(text, NULL, 0) * 1000;
		break;
	case OPTION_STATS:
		return take_stats(file, text);
	case OPTION_CLOCK:
		file->names_clock = true;
		dat_take_clock(file, text);
		break;
	case OPTION_UNAME:
		take_uname(file, text);
		break;
	case OPTION_OFFSET:
		file->time_offset = strtoll(text, NULL, 0);
		break;
	case OPTION_CPU_COUNT:
		/* Before that id had its meaning, gpuvis's trace-cmd used it for saved_tgids. */
		free(file->tgids);
		file->tgids = TAKE(text);
		break;
	}
	return 0;
}

int dat_take_option(struct dat_file *file, u16 id, struct dat_cursor *data)
{
	if (id == OPTION_CPU_COUNT && data->end - data->at == sizeof(u32)) {
		u32 count = dat_take_number(data, sizeof(u32));

		if (count <= IMPORT_CPUS_MAX && !file->cpu_count)
			file->cpu_count = count;
		return 0;
	}
	if (id == OPTION_COUNTER_RATE) {
		file->time_multiplier = dat_take_number(data, sizeof(u32));
		file->time_shift = dat_take_number(data, sizeof(u32));
		if (file->time_shift > 32)
			file->time_multiplier = 0;
		return 0;
	}
	return id <= OPTION_CPU_COUNT && id != DAT_OPTION_BUFFER ?
		       take_text_option(file, id, data) :
		       0;
}
