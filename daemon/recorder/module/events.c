// SPDX-License-Identifier: MIT
/* Fast and generated probes, syscalls, the bridge, samples and waits. */
#include <bsd/string.h>
#include <stdint.h>

#include "daemon/recorder/module/request.h"

static int list_probe(struct event_provider *provider, u32 index, struct fast_probe *probe)
{
	struct rubato_probe_info info = { .index = index };
	int ret = module_call(MODULE_OF(provider, events)->fd, RUBATO_IOC_PROBE_INFO, &info);

	memcpy(probe->tracepoint, info.name, sizeof(probe->tracepoint));
	probe->revision = info.revision;
	/* A module that was built without fast probes does not know the request. */
	return ret == -ENOTTY ? -ENOENT : ret;
}

static int enable_probe(int fd, u32 id, const struct fast_probe *probe)
{
	struct rubato_enable_probe enable = { .id = id, .revision = probe->revision };

	memcpy(enable.name, probe->tracepoint, sizeof(enable.name));
	return module_call(fd, RUBATO_IOC_ENABLE_PROBE, &enable);
}

static int capture(int fd, const struct syscall_request *call, bool at_exit)
{
	const struct capture_request *end = at_exit ? &call->at_exit : &call->at_entry;
	struct rubato_capture_syscall request = {
		.request.flags = at_exit ? RUBATO_CAPTURE_AT_EXIT : 0,
		.abi = call->abi,
		.number = call->number,
	};

	if (!*end->ids)
		return 0;
	memcpy(request.ids, end->ids, sizeof(request.ids));
	memcpy(request.captures, end->captures, sizeof(request.captures));
	return module_call(fd, RUBATO_IOC_CAPTURE, &request);
}

static int enable_syscall(const struct module *module, const struct syscall_request *call)
{
	struct rubato_enable_syscall enable = {
		.request.flags = call->numbered ? RUBATO_SYSCALL_NUMBERED : 0,
		.abi = call->abi,
		.number = call->number,
		.enter_id = call->enter_id,
		.exit_id = call->exit_id,
		.wide_exit_id = call->wide_exit_id,
	};
	int ret;

	memcpy(enable.arguments, call->arguments, sizeof(enable.arguments));
	if (call->noted && module->info.features & RUBATO_FEATURE_NOTED_SYSCALLS)
		enable.request.flags |= RUBATO_SYSCALL_NOTED;
	ret = module_call(module->fd, RUBATO_IOC_ENABLE_SYSCALL, &enable);
	if (!ret)
		ret = capture(module->fd, call, false);
	if (!ret)
		ret = capture(module->fd, call, true);
	return ret;
}

static int enable_bridge(const struct module *module, u32 id, const struct tracefs_request *event)
{
	struct rubato_enable_bridge enable = {
		.request.flags = event->keeps_owner ? RUBATO_BRIDGE_KEEP_OWNER : 0,
		.id = id,
		.tracefs_id = event->tracefs_id,
		.copies = (uintptr_t)event->copies,
		.copy_count = event->copy_count,
	};

	if (event->is_uretprobe && module->info.features & RUBATO_FEATURE_INCOMPLETE)
		enable.request.flags |= RUBATO_BRIDGE_USER_RETURN;
	return module_call(module->fd, RUBATO_IOC_ENABLE_BRIDGE, &enable);
}

static int ask_generated(const struct module *module, unsigned long command, u32 id,
			 const struct tracefs_request *event)
{
	struct rubato_generated ask = {
		.request.flags = event->keeps_owner ? RUBATO_BRIDGE_KEEP_OWNER : 0,
		.id = id,
		.copy_count = event->copy_count,
		.copies = (uintptr_t)event->copies,
	};

	if (!(module->info.features & RUBATO_FEATURE_GENERATED) ||
	    strlcpy(ask.name, event->name, sizeof(ask.name)) >= sizeof(ask.name))
		return -ENOENT;
	return module_call(module->fd, command, &ask);
}

static bool is_generated(struct event_provider *provider, const struct tracefs_request *event)
{
	return !ask_generated(MODULE_OF(provider, events), RUBATO_IOC_FIND_GENERATED, 0, event);
}

static int enable_tracefs(const struct module *module, u32 id, const struct tracefs_request *event)
{
	int ret = ask_generated(module, RUBATO_IOC_ENABLE_GENERATED, id, event);

	if (ret != -ENOENT || !(module->info.features & RUBATO_FEATURE_BRIDGE))
		return ret;
	return enable_bridge(module, id, event);
}

static int enable_profile(int fd, u32 id, u32 hz)
{
	struct rubato_enable_profile enable = { .id = id, .hz = hz };

	return module_call(fd, RUBATO_IOC_ENABLE_PROFILE, &enable);
}

static int enable_waits(int fd, u32 id, const struct waits_request *waits)
{
	struct rubato_enable_waits enable = {
		.request.flags = waits->kinds,
		.long_ns = waits->long_ns,
		.waiter_id = id,
		.waker_id = waits->waker_id,
	};

	return module_call(fd, RUBATO_IOC_ENABLE_WAITS, &enable);
}

static int enable(struct event_provider *provider, const struct event_request *request)
{
	const struct module *module = MODULE_OF(provider, events);

	switch (request->kind) {
	case REQUEST_PROBE:
		return enable_probe(module->fd, request->id, &request->probe);
	case REQUEST_SYSCALL:
		return enable_syscall(module, &request->syscall);
	case REQUEST_TRACEFS:
		return enable_tracefs(module, request->id, &request->tracefs);
	case REQUEST_WAITS:
		return enable_waits(module->fd, request->id, &request->waits);
	default:
		return enable_profile(module->fd, request->id, request->samples_hz);
	}
}

static u32 next_enabled(struct event_provider *provider, u32 id, bool *hidden)
{
	static const unsigned long commands[] = { RUBATO_IOC_NEXT_BRIDGED,
						  RUBATO_IOC_NEXT_GENERATED };
	u32 lowest = 0;

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		struct rubato_next_bridged next = { .id = id + 1 };

		if (module_call(MODULE_OF(provider, events)->fd, commands[i], &next) ||
		    (lowest && lowest < next.id))
			continue;
		lowest = next.id;
		*hidden = next.doubts & RUBATO_DOUBT_BPF;
	}
	return lowest;
}

const struct event_provider module_events = {
	.list_probe = list_probe,
	.is_generated = is_generated,
	.enable = enable,
	.next_enabled = next_enabled,
};
