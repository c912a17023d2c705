/* SPDX-License-Identifier: GPL-2.0-only */
/* Before the first reading of the events' headers, which yields only their types and helpers. */
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/trace_events.h>
#include <linux/tracepoint.h>

/* Every form of event is a class, an instance of one, or both. */
#undef TRACE_EVENT
#undef TRACE_EVENT_CONDITION
#undef TRACE_EVENT_FN
#undef TRACE_EVENT_FN_COND
#undef DECLARE_EVENT_CLASS
#undef DEFINE_EVENT
#undef DEFINE_EVENT_CONDITION
#undef DEFINE_EVENT_FN
#undef DEFINE_EVENT_PRINT
#define TRACE_EVENT(name, proto, args, fields, assign, ...) \
	RUBATO_CLASS(name, (proto), fields, assign) RUBATO_INSTANCE(name, name)
#define TRACE_EVENT_CONDITION(name, proto, args, condition, fields, assign, ...) \
	RUBATO_CLASS(name, (proto), fields, assign) RUBATO_INSTANCE(name, name)
#define TRACE_EVENT_FN TRACE_EVENT
#define TRACE_EVENT_FN_COND TRACE_EVENT_CONDITION
#define DECLARE_EVENT_CLASS(name, proto, args, fields, assign, ...) \
	RUBATO_CLASS(name, (proto), fields, assign)
#define DEFINE_EVENT(class, name, ...) RUBATO_INSTANCE(class, name)
#define DEFINE_EVENT_CONDITION DEFINE_EVENT
#define DEFINE_EVENT_FN DEFINE_EVENT
#define DEFINE_EVENT_PRINT DEFINE_EVENT

/* A bare tracepoint has no fields. */
#undef DECLARE_TRACE
#undef DECLARE_TRACE_CONDITION
#define DECLARE_TRACE(...)
#define DECLARE_TRACE_CONDITION(...)

#define RUBATO_CLASS(...)
#define RUBATO_INSTANCE(...)
#define CREATE_TRACE_POINTS
