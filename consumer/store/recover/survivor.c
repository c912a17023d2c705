// SPDX-License-Identifier: MIT
/*
 * After a reset without warning each ring ends in a tail that has no checksum, since an event pays
 * for none. The tails are kept only if all else that can be checked, in every ring and beside them,
 * is just as it was left: memory that has decayed, or lost its caches, shows that somewhere.
 */
#include "consumer/store/recover/survivor.h"

#include "consumer/base/text/value.h"
#include "consumer/store/recover/audit.h"
#include "consumer/store/recover/manifest.h"

struct survivor {
	struct rubato_manifest *manifest;
	struct recovered trace;
	struct audit *audits;
	bool flawed;
};

static const struct rubato_manifest_ring *rings_of(const struct rubato_manifest *manifest)
{
	return (const void *)(manifest + 1);
}

static int describe(struct survivor *survivor, struct error *error)
{
	const struct rubato_manifest *manifest = survivor->manifest;
	struct sink_file *json = &survivor->trace.files[0];

	json->size = manifest->schema_size;
	json->data = malloc(json->size + 1);
	if (!json->data)
		return error_no_memory(error);
	memcpy(json->data, rings_of(manifest) + manifest->ring_count, json->size);
	return recovered_describe(&survivor->trace, manifest->uuid, error);
}

/* They are in order, so none is stored twice, and they lie apart, so none is summed twice. */
static bool follows(const struct rubato_manifest_ring *ring,
		    const struct rubato_manifest_ring *last)
{
	return (ring->cpu > last->cpu ||
		(ring->cpu == last->cpu && ring->channel > last->channel)) &&
	       ring->data >= last->data + last->geometry.subbuf_size * last->geometry.subbuf_count;
}

static int audit_rings(struct survivor *survivor, const u8 *image)
{
	const struct rubato_manifest *manifest = survivor->manifest;
	const struct rubato_manifest_ring *rings = rings_of(manifest);

	survivor->audits = calloc(manifest->ring_count + 1, sizeof(*survivor->audits));
	if (!survivor->audits)
		return -ENOMEM;
	for (u32 i = 0; i < manifest->ring_count; i++) {
		struct audit *audit = &survivor->audits[i];
		int ret;

		if (i && !follows(&rings[i], &rings[i - 1]))
			return -EBADMSG;
		ret = audit_ring(audit, image, manifest, &rings[i], &survivor->trace.recording);
		if (ret)
			return ret;
		survivor->flawed |= audit->flawed;
	}
	return 0;
}

static int explain(int code, struct error *error)
{
	switch (code) {
	case -ENOENT:
		return error_set(error, code, "it holds no trace");
	case -EBADMSG:
		return error_set(error, code, "its trace is too damaged to be read");
	case -EPROTONOSUPPORT:
		return error_set(error, code, "it holds a trace of a newer Rubato");
	default:
		return error_no_memory(error);
	}
}

int survivor_open(const void *image, size_t size, struct survivor **opened, struct error *error)
{
	CLEANUP(survivor_free) struct survivor *survivor = calloc(1, sizeof(*survivor));
	int ret = survivor ? manifest_read(image, size, &survivor->manifest, &survivor->flawed) :
			     -ENOMEM;

	if (ret)
		return explain(ret, error);
	ret = describe(survivor, error);
	if (ret)
		return ret;
	ret = audit_rings(survivor, image);
	if (ret)
		return explain(ret, error);
	*opened = TAKE(survivor);
	return 0;
}

void survivor_free(struct survivor *survivor)
{
	if (!survivor)
		return;
	for (u32 i = 0; survivor->audits && i < survivor->manifest->ring_count; i++)
		audit_release(&survivor->audits[i]);
	free(survivor->audits);
	recovered_release(&survivor->trace);
	free(survivor->manifest);
	free(survivor);
}

const struct sink_file *survivor_files(const struct survivor *survivor)
{
	return survivor->trace.files;
}

int survivor_store(struct survivor *survivor, bool checked_only, struct sink *sink,
		   struct survivor_outcome *outcome, struct error *error)
{
	bool keeps_unchecked = !checked_only && !survivor->flawed;
	struct survivor_outcome result = { 0 };
	struct recovery_counts counts = { 0 };

	for (u32 i = 0; i < survivor->manifest->ring_count; i++) {
		struct audit *audit = &survivor->audits[i];
		int ret;

		audit_decide(audit, keeps_unchecked);
		ret = salvage_ring(&audit->ring, sink, &counts, error);
		if (ret)
			return ret;
		if (keeps_unchecked && audit->ring.channel == RUBATO_CHANNEL_EVENTS)
			result.unchecked += audit->unchecked;
		if (audit->checklist->ending == RUBATO_ENDING_PANIC)
			result.cause = SURVIVOR_PANIC;
		if (audit->checklist->ending == RUBATO_ENDING_REBOOT)
			result.cause = SURVIVOR_REBOOT;
	}
	result.events = counts.events;
	result.damaged = survivor->flawed || counts.damaged_packets || counts.damaged_rings;
	*outcome = result;
	return 0;
}

const char *survivor_cause_name(const struct survivor_outcome *outcome)
{
	if (outcome->cause == SURVIVOR_PANIC)
		return "panic";
	return outcome->cause == SURVIVOR_REBOOT ? "reboot" : "reset";
}

struct survivor_sentence survivor_sentence(const struct survivor_outcome *outcome)
{
	struct survivor_sentence sentence;
	char *text = sentence.text;
	size_t size = sizeof(sentence.text);
	int length = snprintf(text, size, "%s events from before a %s",
			      value_count(outcome->events).text, survivor_cause_name(outcome));

	if (outcome->damaged)
		snprintf(text + length, size - length,
			 " (the memory was damaged, so some may be missing, the last ones too)");
	else if (outcome->unchecked)
		snprintf(text + length, size - length, " (the last %s had no checksum yet)",
			 value_count(outcome->unchecked).text);
	return sentence;
}
