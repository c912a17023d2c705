// SPDX-License-Identifier: MIT
#include "daemon/control/varlink.h"

#include <bsd/string.h>
#include <poll.h>
#include <sys/socket.h>
#include <time.h>

#include "consumer/base/text/escape.h"
#include "consumer/base/text/json_parse.h"

#define DEPTH_MAX 16
#define READ_SIZE 4096
#define NEVER (-1)

union descriptor_space {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

int varlink_address(const char *path, struct sockaddr_un *address, struct error *error)
{
	path = path ?: getenv("RUBATO_SOCKET");
	if (!path || !*path)
		path = CONTROL_SOCKET;
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (strlcpy(address->sun_path, path, sizeof(address->sun_path)) < sizeof(address->sun_path))
		return 0;
	error_set(error, -ENAMETOOLONG, "the socket's path is too long: %s", path);
	return error_remedy(error, "choose one of at most %zu bytes",
			    sizeof(address->sun_path) - 1);
}

void varlink_close(struct varlink *link)
{
	if (link->socket >= 0)
		close(TAKE_FD(link->socket));
	free(TAKE(link->input));
	link->length = 0;
}

static s64 deadline_in(int ms)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return ms < 0 ? NEVER : (s64)now.tv_sec * 1000 + now.tv_nsec / 1000000 + ms;
}

static int await(int socket, short events, s64 deadline)
{
	struct pollfd wanted = { socket, events };
	s64 left = deadline - deadline_in(0);
	int ret = poll(&wanted, 1, deadline == NEVER ? -1 : left > 0 ? left : 0);

	if (ret < 0)
		return errno == EINTR ? 0 : -errno;
	return ret ? 0 : -ETIMEDOUT;
}

static ssize_t send_some(int socket, const char *bytes, size_t size, int descriptor)
{
	struct iovec part = { (void *)bytes, size };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };
	union descriptor_space space = { 0 };

	if (descriptor >= 0) {
		space.header.cmsg_level = SOL_SOCKET;
		space.header.cmsg_type = SCM_RIGHTS;
		space.header.cmsg_len = CMSG_LEN(sizeof(int));
		memcpy(CMSG_DATA(&space.header), &descriptor, sizeof(int));
		message.msg_control = &space;
		message.msg_controllen = sizeof(space);
	}
	return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/*
 * A reply may quote a file's name or text, or cut a character in two, and must still parse. A
 * call's values must stay as they are, so it is refused.
 */
static int make_utf8(char *text, bool is_call, struct error *error)
{
	while ((text = escape_find_invalid(text))) {
		if (is_call) {
			error_usage(error, "the byte 0x%02x in an argument is not UTF-8",
				    (u8)*text);
			return error_remedy(error, "rubatod takes only UTF-8 text and paths");
		}
		*text = '?';
	}
	return 0;
}

int varlink_send(struct varlink *link, json_object *message, int descriptor, struct error *error)
{
	s64 deadline = deadline_in(link->transfer_ms);
	size_t left;
	const char *json = json_object_to_json_string_length(
		message, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE, &left);
	CLEANUP(free) char *copy = json ? strdup(json) : NULL;
	const char *text = copy;

	if (!copy)
		return error_no_memory(error);
	if (make_utf8(copy, varlink_string(message, "method"), error))
		return error_code(error);
	for (left++; left;) {
		ssize_t sent = send_some(link->socket, text, left, descriptor);

		if (sent < 0) {
			int ret = errno == EAGAIN ? await(link->socket, POLLOUT, deadline) : -errno;

			if (ret)
				return error_errno(error, ret, "cannot send a message");
			continue;
		}
		text += sent;
		left -= sent;
		descriptor = -1;
	}
	return 0;
}

static int receive_some(struct varlink *link, int *descriptor)
{
	char *input = realloc(link->input, link->length + READ_SIZE);
	union descriptor_space space = { 0 };
	struct iovec part;
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };
	ssize_t size;

	if (!input)
		return -ENOMEM;
	link->input = input;
	part = (struct iovec){ input + link->length, READ_SIZE };
	if (descriptor && *descriptor < 0) {
		message.msg_control = &space;
		message.msg_controllen = CMSG_LEN(sizeof(int));
	}
	size = recvmsg(link->socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	if (size < 0)
		return errno == EAGAIN ? 0 : -errno;
	if (descriptor && space.header.cmsg_level == SOL_SOCKET &&
	    space.header.cmsg_type == SCM_RIGHTS)
		memcpy(descriptor, CMSG_DATA(&space.header), sizeof(int));
	link->length += size;
	return size ? 0 : -ECONNRESET;
}

/* `size` counts the NUL. */
static int parse(const char *text, size_t size, json_object **message, struct error *error)
{
	json_tokener *parser = json_tokener_new_ex(DEPTH_MAX);
	CLEANUP(json_object_put) json_object *parsed = NULL;
	enum json_tokener_error fault;
	int ret;

	if (!parser)
		return error_no_memory(error);
	ret = json_parse_strictly(parser, JSON_TOKENER_VALIDATE_UTF8, text, size, &parsed);
	fault = json_tokener_get_error(parser);
	json_tokener_free(parser);
	if (ret)
		return error_no_memory(error);
	if (!json_object_is_type(parsed, json_type_object))
		return error_set(error, -EBADMSG, "the message is no JSON object in UTF-8%s%s",
				 fault ? ": " : "", fault ? json_tokener_error_desc(fault) : "");
	*message = TAKE(parsed);
	return 0;
}

int varlink_receive(struct varlink *link, json_object **message, int *descriptor,
		    struct error *error)
{
	s64 deadline = deadline_in(link->length ? link->transfer_ms : link->idle_ms);
	CLEANUP(close) int received = -1;
	size_t searched = 0, size;
	char *end;
	int ret;

	while (!(end = link->length ? memchr(link->input + searched, 0, link->length - searched) :
				      NULL)) {
		searched = link->length;
		if (searched > link->max_size)
			return error_set(error, -EMSGSIZE, "the message is longer than %zu bytes",
					 link->max_size);
		ret = await(link->socket, POLLIN, deadline) ?:
			      receive_some(link, descriptor ? &received : NULL);
		if (ret)
			return error_errno(error, ret, "no whole message came");
		if (!searched && link->length)
			deadline = deadline_in(link->transfer_ms);
	}
	size = end + 1 - link->input;
	ret = parse(link->input, size, message, error);
	link->length -= size;
	memmove(link->input, end + 1, link->length);
	if (!ret && descriptor)
		*descriptor = TAKE_FD(received);
	return ret;
}

int varlink_read(struct varlink *link, void *buffer, size_t size)
{
	size_t done = size < link->length ? size : link->length;

	if (done) {
		memcpy(buffer, link->input, done);
		link->length -= done;
		memmove(link->input, link->input + done, link->length);
	}
	while (done < size) {
		ssize_t got = recv(link->socket, (char *)buffer + done, size - done, MSG_WAITALL);

		if (got <= 0 && (!got || errno != EINTR))
			return got ? -errno : -ECONNRESET;
		done += got > 0 ? got : 0;
	}
	return 0;
}

static const struct {
	const char *name;
	int code;
} errors[] = {
	{ CONTROL_INTERFACE ".Failed", -EIO },
	{ CONTROL_INTERFACE ".InvalidArgument", -EINVAL },
	{ CONTROL_INTERFACE ".NoSuchTrace", -ESRCH },
	{ CONTROL_INTERFACE ".AlreadyExists", -EEXIST },
	{ CONTROL_INTERFACE ".PermissionDenied", -EPERM },
	{ CONTROL_INTERFACE ".Busy", -EBUSY },
};

json_object *varlink_error_reply(const struct error *error)
{
	json_object *parameters = varlink_put_string(NULL, "cause", error->cause);
	int code = error->usage ? -EINVAL : error->code == -EINVAL ? -EIO : error->code;
	size_t at = ARRAY_SIZE(errors) - 1;

	while (at && errors[at].code != code)
		at--;
	varlink_put_string(parameters, "remedy", *error->remedy ? error->remedy : NULL);
	return varlink_put(varlink_put_string(NULL, "error", errors[at].name), "parameters",
			   parameters);
}

int varlink_reply_error(json_object *reply, struct error *error)
{
	json_object *parameters = varlink_get(reply, "parameters", json_type_object);
	const char *name = varlink_string(reply, "error");
	const char *cause = varlink_string(parameters, "cause");
	size_t at = ARRAY_SIZE(errors) - 1;

	if (!name)
		return 0;
	if (!cause) {
		error_set(error, -EPROTO, "rubatod answers %s %s", name,
			  json_object_to_json_string(parameters));
		return error_remedy(error, CONTROL_RESTART);
	}
	while (at && strcmp(errors[at].name, name))
		at--;
	if (errors[at].code == -EINVAL)
		error_usage(error, "%s", cause);
	else
		error_set(error, errors[at].code, "%s", cause);
	error_describe_remedy(error, "%s", varlink_string(parameters, "remedy") ?: "");
	return errors[at].code;
}

json_object *varlink_get(json_object *object, const char *key, json_type type)
{
	json_object *member = json_object_object_get(object, key);

	return json_object_is_type(member, type) ? member : NULL;
}

const char *varlink_string(json_object *object, const char *key)
{
	return json_object_get_string(varlink_get(object, key, json_type_string));
}

u64 varlink_number(json_object *object, const char *key)
{
	return json_object_get_uint64(varlink_get(object, key, json_type_int));
}

bool varlink_flag(json_object *object, const char *key)
{
	return json_object_get_boolean(varlink_get(object, key, json_type_boolean));
}

json_object *varlink_put(json_object *object, const char *key, json_object *value)
{
	object = object ?: json_object_new_object();
	if (!object || json_object_object_add(object, key, value))
		json_object_put(value);
	return object;
}

json_object *varlink_put_string(json_object *object, const char *key, const char *value)
{
	return varlink_put(object, key, value ? json_object_new_string(value) : NULL);
}

json_object *varlink_put_number(json_object *object, const char *key, u64 value)
{
	return varlink_put(object, key, json_object_new_uint64(value));
}

json_object *varlink_put_flag(json_object *object, const char *key, bool value)
{
	return varlink_put(object, key, json_object_new_boolean(value));
}
