// SPDX-License-Identifier: MIT
#include "daemon/rubatod/call.h"

#include <string.h>

#include "daemon/control/description.h"

#define SERVICE_INTERFACE "org.varlink.service"

static const char service_description[] =
	"# What every Varlink service answers.\n"
	"interface " SERVICE_INTERFACE "\n\n"
	"method GetInfo() -> (vendor: string, product: string, version: string, url: string,\n"
	"  interfaces: []string)\n"
	"method GetInterfaceDescription(interface: string) -> (description: string)\n\n"
	"error InterfaceNotFound (interface: string)\n"
	"error MethodNotFound (method: string)\n"
	"error MethodNotImplemented (method: string)\n"
	"error InvalidParameter (parameter: string)\n";

static int get_info(struct call *call, struct error *error);
static int get_description(struct call *call, struct error *error);

static const struct method service_methods[] = {
	{ "GetInfo", get_info },
	{ "GetInterfaceDescription", get_description, { { "interface", json_type_string } } },
	{},
};

static const struct interface {
	const char *name;
	const char *description;
	const struct method *methods;
} interfaces[] = {
	{ SERVICE_INTERFACE, service_description, service_methods },
	{ CONTROL_INTERFACE, CONTROL_DESCRIPTION, control_methods },
};

static const struct interface *find_interface(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(interfaces); i++)
		if (!strcmp(interfaces[i].name, name))
			return &interfaces[i];
	return NULL;
}

static int get_info(struct call *call, struct error *error)
{
	json_object *names = json_object_new_array();

	if (!names)
		return error_no_memory(error);
	for (size_t i = 0; i < ARRAY_SIZE(interfaces); i++)
		json_object_array_add(names, json_object_new_string(interfaces[i].name));
	varlink_put_string(call->out, "vendor", "Rubato");
	varlink_put_string(call->out, "product", "rubatod");
	varlink_put_string(call->out, "version", RUBATO_VERSION);
	varlink_put_string(call->out, "url", "man:rubatod(8)");
	varlink_put(call->out, "interfaces", names);
	return 0;
}

/* Alone among the methods it fails with an error of Varlink's own, and so sets none. */
static int get_description(struct call *call, struct error *error)
{
	const struct interface *interface = find_interface(varlink_string(call->in, "interface"));

	if (!interface)
		return -ENOENT;
	varlink_put_string(call->out, "description", interface->description);
	return 0;
}

static json_object *refuse(const char *error, const char *key, const char *value)
{
	char name[64];

	snprintf(name, sizeof(name), SERVICE_INTERFACE ".%s", error);
	return varlink_put(varlink_put_string(NULL, "error", name), "parameters",
			   varlink_put_string(NULL, key, value));
}

static bool fits(const struct parameter *parameter, json_object *value)
{
	if (!value)
		return parameter->optional;
	if (!json_object_is_type(value, parameter->type))
		return false;
	return parameter->type != json_type_string ||
	       strlen(json_object_get_string(value)) == json_object_get_string_len(value);
}

/* Returns the name of one that is missing, unknown or of the wrong type. */
static const char *find_bad_parameter(const struct method *method, json_object *given)
{
	const struct parameter *first = method->parameters, *end = first, *known;
	struct json_object_iter member;

	for (; end < first + CALL_PARAMETERS && end->name; end++)
		if (!fits(end, json_object_object_get(given, end->name)))
			return end->name;
	if (!given)
		return NULL;
	json_object_object_foreachC(given, member) {
		for (known = first; known < end && strcmp(known->name, member.key);)
			known++;
		if (known == end)
			return member.key;
	}
	return NULL;
}

static json_object *run_method(const struct method *method, struct call *call)
{
	const char *bad = find_bad_parameter(method, call->in);
	struct error error = { 0 };
	CLEANUP(json_object_put) json_object *trace = NULL;
	json_object *reply;

	if (bad)
		return refuse("InvalidParameter", "parameter", bad);
	call->out = json_object_new_object();
	if (!call->out)
		error_no_memory(&error);
	else if (method->run(call, &error) >= 0)
		return varlink_put(NULL, "parameters", call->out);
	trace = json_object_get(varlink_get(call->out, "trace", json_type_object));
	json_object_put(call->out);
	if (method->run == get_description)
		return refuse("InterfaceNotFound", "interface",
			      varlink_string(call->in, "interface"));
	reply = varlink_error_reply(&error);
	/* A trace that ended badly has its last figures too, and its losses are among them. */
	if (trace && !strcmp(varlink_string(trace, "state"), "stopped"))
		varlink_put(varlink_get(reply, "parameters", json_type_object), "trace",
			    TAKE(trace));
	return reply;
}

json_object *call_answer(json_object *message, struct call *call)
{
	const char *name = varlink_string(message, "method");
	const char *dot = name ? strrchr(name, '.') : NULL;
	CLEANUP(free) char *prefix = dot ? strndup(name, dot - name) : NULL;
	const struct interface *interface;

	call->in = json_object_object_get(message, "parameters");
	call->upgrade = varlink_flag(message, "upgrade");
	if (!prefix)
		return refuse("InvalidParameter", "parameter", "method");
	if (call->in && !json_object_is_type(call->in, json_type_object))
		return refuse("InvalidParameter", "parameter", "parameters");
	interface = find_interface(prefix);
	if (!interface)
		return refuse("InterfaceNotFound", "interface", prefix);
	for (const struct method *method = interface->methods; method->name; method++)
		if (!strcmp(method->name, dot + 1))
			return run_method(method, call);
	return refuse("MethodNotFound", "method", name);
}
