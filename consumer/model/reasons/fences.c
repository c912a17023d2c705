// SPDX-License-Identifier: MIT
/*
 * Waits for a GPU or a display. A task that waits in the kernel says so. One that polls a fence's
 * descriptor does not, but is woken straight after the fence is signalled.
 */
#include "consumer/model/reasons/reasons.h"

#define DISPLAY_TIMELINE "CRTC:"
#define SHARED_ADVICE                                                                         \
	"Give the other process less to draw, or a lower priority on the GPU. --view frames " \
	"shows who uses it."

struct fence_fields {
	struct field_value driver;
	struct field_value timeline;
};

/* In each CPU. */
struct last_signal {
	struct occasion occasion;
	struct fence fence;
};

static struct fence fence_of(struct model *model, const struct fence_fields *fields)
{
	const char *timeline = model_text(model, fields->timeline.data, fields->timeline.length);

	if (!strncmp(timeline, DISPLAY_TIMELINE, strlen(DISPLAY_TIMELINE)))
		return (struct fence){ 0 };
	return (struct fence){ model_text(model, fields->driver.data, fields->driver.length),
			       timeline };
}

static void on_signal(void *self, const struct event *event, const void *fields)
{
	struct reasons *reasons = self;
	struct last_signal *last = cpu_data(event->cpu, reasons->signals);

	*last = (struct last_signal){ occasion_of(event), fence_of(reasons->model, fields) };
}

static void on_delivery(void *self, const struct event *event, const void *fields)
{
	struct last_signal *last = cpu_data(event->cpu, ((struct reasons *)self)->signals);

	*last = (struct last_signal){ occasion_of(event) };
}

static void on_wait_start(void *self, const struct event *event, const void *fields)
{
	struct reasons *reasons = self;

	if (!event_task(event))
		return;
	clues_of(reasons, event->actor)->fence_time = event->time;
	clues_of(reasons, event->actor)->fence = fence_of(reasons->model, fields);
}

static void on_wait_end(void *self, const struct event *event, const void *fields)
{
	if (event_task(event))
		clues_of(self, event->actor)->fence_time = 0;
}

void fences_reserve(struct reasons *reasons)
{
	reasons->signals = model_reserve(reasons->model, 0, sizeof(struct last_signal));
}

void fences_bind(struct reasons *reasons)
{
	static const struct event_field fields[] = { TEXT_FIELD(fence_fields, driver),
						     TEXT_FIELD(fence_fields, timeline),
						     { 0 } };
	struct model *model = reasons->model;
	bool has = model_on(model, "dma_fence:dma_fence_signaled", fields, on_signal, reasons);

	has |= model_on(model, DISPLAY_DELIVERY, NULL, on_delivery, reasons);
	if (model_on(model, "dma_fence:dma_fence_wait_end", NULL, on_wait_end, reasons))
		has |= model_on(model, "dma_fence:dma_fence_wait_start", fields, on_wait_start,
				reasons);
	reasons->has_fences = has;
}

static bool give_display(struct wait *wait)
{
	/* Whoever passed the news on is not what it waited for. */
	wait->waker.task = (struct who){ 0 };
	return give_intent(wait, INTENT_CHOICE, (struct note){ "display", "for the display" });
}

static bool give_gpu(struct reasons *reasons, struct wait *wait, const struct fence *fence)
{
	const struct event *event = reasons->model->event;
	struct note note = { fence->timeline };
	struct who user = { 0 };
	u64 used = event ? gpu_jobs_find_user(reasons->model, event->cpu, &wait->when, &user) : 0;

	note.phrase = reasons_text(reasons, "for the GPU (%s, %s)", fence->driver, fence->timeline);
	give_reason(wait, REASON_GPU, note);
	if (used > when_length(&wait->when) / 2 && user.pid != wait->actor->who.pid) {
		wait->author = user;
		wait->note.advice = SHARED_ADVICE;
	}
	return true;
}

/* NULL if it waited for none. */
static const struct fence *find_fence(struct reasons *reasons, const struct wait *wait)
{
	const struct clues *clues = clues_of(reasons, wait->actor);
	const struct event *event = reasons->model->event;
	const struct last_signal *last;

	if (clues->fence_time && !crosses_gap(reasons->model, clues->fence_time, wait->when.start))
		return &clues->fence;
	/* A driver wakes its own threads at that moment too, to give them work. */
	if (!event || wait->actor->of_kernel ||
	    (!wait->waker.interrupt && !wait->waker.task.serial))
		return NULL;
	last = cpu_data(event->cpu, reasons->signals);
	return occasion_leads_to(&last->occasion, event) ? &last->fence : NULL;
}

bool fence_note(struct reasons *reasons, struct wait *wait)
{
	const struct fence *fence = unlikely(reasons->has_fences) ? find_fence(reasons, wait) :
								    NULL;

	if (!fence || wait->kind == WAIT_DISK || wait->is_nap || wait->reason)
		return false;
	return fence->timeline ? give_gpu(reasons, wait, fence) : give_display(wait);
}

bool fence_explain(struct reasons *reasons, struct wait *wait, const struct signs *signs)
{
	if (shows(signs, SIGN_DISPLAY))
		return give_display(wait);
	/* Events may have shown that the fence was a display's. */
	if (!shows(signs, SIGN_GPU) || (wait->intent == INTENT_CHOICE && wait->note.subject))
		return false;
	return give_reason(wait, REASON_GPU, (struct note){ .phrase = "for the GPU" });
}
