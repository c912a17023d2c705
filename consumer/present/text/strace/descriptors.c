// SPDX-License-Identifier: MIT
#include "consumer/present/text/strace/descriptors.h"

#include "consumer/base/text/address.h"
#include "consumer/model/files/processes.h"
#include "consumer/model/sockets/sockets.h"

/* With each file. */
struct known {
	const char *name; /* as it is shown, once that can no longer change */
	const char *protocol;
	const char *path; /* of a Unix socket, at either end */
	const char *offered_path; /* by a call in progress, like the next */
	struct sockaddr_in6 offered; /* or of IPv4; with no family if there is none */
	char ends[2 * sizeof("[]:65535->") + 2 * INET6_ADDRSTRLEN]; /* as shown, or empty */
};

static struct known *known_of(struct file *file)
{
	return (struct known *)file->data;
}

void descriptors_follow(struct model *model)
{
	files_count(model, roundup(sizeof(struct known), sizeof(u64)), NULL);
	model->parts |= PART_SOCKETS | PART_INTERRUPTS;
}

/* Following sockets */

/* A descriptor from before the trace is a mystery, and as much a file of its own as a socket is. */
static struct known *socket_at(struct model *model, struct actor *actor, s64 fd)
{
	struct file *file = model->has.descriptor_calls ? process_file(model, actor, (s32)fd) :
							  NULL;

	return file && file->solution ? known_of(file) : NULL;
}

static bool get_address(const struct rubato_item *item, const char *name,
			struct socket_address *address)
{
	int index = schema_field_index(item->type->class, name);
	struct field_value value;

	if (index < 0 || item->type->class->fields[index].display != SCHEMA_SOCKADDR)
		return false;
	value = field_get(item, index);
	*address = socket_address_from(value.data, value.length);
	return address->is_whole;
}

static bool is_internet(const struct socket_address *address)
{
	return address->family == AF_INET || address->family == AF_INET6;
}

static void take_end(const struct rubato_item *item, const char *name, struct sockaddr_in6 *end)
{
	struct socket_address address;

	if (get_address(item, name, &address) && is_internet(&address))
		*end = address.in6;
}

void descriptors_take_entry(struct model *model, struct actor *actor,
			    const struct rubato_item *entry)
{
	u8 kind = actor->call.syscall->on_sockets;
	struct socket_address address;
	char text[ADDRESS_TEXT_MAX], *end;
	struct known *socket;

	if (kind != SOCKET_BIND && kind != SOCKET_CONNECT)
		return;
	socket = socket_at(model, actor, (s64)actor->arguments[0]);
	if (!socket)
		return;
	socket->offered_path = NULL;
	socket->offered.sin6_family = 0;
	take_end(entry, "address", &socket->offered);
	if (!get_address(entry, "address", &address) || address.family != AF_UNIX)
		return;
	end = put_socket_address(text, &address);
	/* As the kernel lists an abstract name. */
	for (char *at = text; (at = memchr(at, '\0', end - at));)
		*at = '@';
	socket->offered_path = model_text(model, text, end - text);
}

static const char *protocol_made_by(const struct actor *actor)
{
	u32 family = actor->arguments[0], type = actor->arguments[1] & 0xf;
	u32 protocol = actor->arguments[2];

	if (family == AF_UNIX || family == AF_NETLINK)
		return family == AF_UNIX ? "UNIX" : "NETLINK";
	if (family != AF_INET && family != AF_INET6)
		return NULL;
	if (type == SOCK_STREAM && (!protocol || protocol == IPPROTO_TCP))
		return "TCP";
	return type == SOCK_DGRAM && (!protocol || protocol == IPPROTO_UDP) ? "UDP" : NULL;
}

static char *put_end(char *to, const struct sockaddr_in6 *end)
{
	struct socket_address address = socket_address_from(end, sizeof(*end));

	return end->sin6_family ? put_socket_address(to, &address) : put_literal(to, "?");
}

/* The exit's own ends, if it has any, are better than those that are given. */
static void set_ends(struct known *socket, const struct rubato_item *exit,
		     struct sockaddr_in6 local, struct sockaddr_in6 remote)
{
	char text[2 * ADDRESS_TEXT_MAX], *to = text;

	take_end(exit, "local", &local);
	take_end(exit, "remote", &remote);
	if (local.sin6_family || remote.sin6_family)
		to = put_end(to, &local);
	if (remote.sin6_family)
		to = put_end(put_literal(to, "->"), &remote);
	*put_bytes(socket->ends, text, to - text) = '\0';
}

void descriptors_take_exit(struct model *model, const struct call *call,
			   const struct rubato_item *exit)
{
	static const struct sockaddr_in6 none;
	u8 kind = call->syscall->on_sockets;
	struct known *socket, *made = NULL;

	if (kind > SOCKET_ACCEPT || call->when.extent != EXTENT_WHOLE)
		return;
	if (call->result < 0 && (kind != SOCKET_CONNECT || call->result != -EINPROGRESS))
		return;
	if (call->file && call->file->is_socket)
		made = known_of(call->file);
	if (kind == SOCKET_PAIR && model->files->twin)
		known_of(model->files->twin)->protocol = protocol_made_by(call->actor);
	if (kind == SOCKET_CREATE || kind == SOCKET_PAIR) {
		if (made)
			made->protocol = protocol_made_by(call->actor);
		return;
	}
	socket = socket_at(model, call->actor, (s64)call->actor->arguments[0]);
	if (!socket || kind == SOCKET_LISTEN)
		return;
	if (kind == SOCKET_ACCEPT && made) {
		*made = (struct known){ .protocol = socket->protocol, .path = socket->path };
		set_ends(made, exit, none, none);
	} else if (kind == SOCKET_CONNECT) {
		socket->path = socket->offered_path;
		set_ends(socket, exit, none, socket->offered);
	} else if (kind == SOCKET_BIND) {
		socket->path = socket->offered_path;
		/* With port 0 the kernel chooses one. */
		set_ends(socket, exit, socket->offered.sin6_port ? socket->offered : none, none);
	}
}

/* Writing */

static char *put_path(char *to, const char *path)
{
	to = escape_text(put_literal(to, ":[\""), path, strlen(path));
	return put_literal(to, "\"]");
}

/* What the model knows from listings and from TCP's events. */
static char *put_modelled(char *to, struct model *model, const struct socket *socket)
{
	const struct ends *ends = socket->flow ? &socket->flow->ends : &socket->ends;
	const struct address *own = socket->listener ? &socket->listener->address : &ends->local;
	const char *local = address_name(model, own), *remote = address_name(model, &ends->remote);

	if (socket->path)
		return put_path(to, socket->path);
	if (!local && !remote)
		return to;
	to = stpcpy(put_literal(to, ":["), local ?: "?");
	if (remote)
		to = stpcpy(put_literal(to, "->"), remote);
	return put_literal(to, "]");
}

static char *put_socket(char *to, struct model *model, struct file *file)
{
	static const char *const protocols[PROTOCOL_OTHER + 1] = {
		[PROTOCOL_TCP] = "TCP", [PROTOCOL_UDP] = "UDP", [PROTOCOL_UNIX] = "UNIX"
	};
	const struct known *known = known_of(file);
	const char *protocol = known->protocol;

	if (!protocol && file->socket && !file->socket->is_made)
		protocol = protocols[file->socket->protocol];
	to = stpcpy(to, protocol ?: "socket");
	if (known->path)
		return put_path(to, known->path);
	if (*known->ends)
		return put_literal(stpcpy(put_literal(to, ":["), known->ends), "]");
	return file->socket ? put_modelled(to, model, file->socket) : to;
}

static char *put_file(char *to, struct model *model, struct file *file)
{
	const char *name = file_known_name(model, file);
	char *start = to;

	if (!name)
		return to;
	*to++ = '<';
	/* One that has no path is called "[pipe]" or the like. */
	if (*name == '[')
		to = escape_text(to, name + 1, strcspn(name + 1, "]"));
	else
		to = escape_text(to, name, strlen(name));
	*to++ = '>';
	if (file->standing == FILE_NAMED)
		known_of(file)->name = model_text(model, start, to - start);
	return to;
}

char *put_descriptor_name(char *to, struct model *model, struct actor *actor, s32 fd)
{
	const struct syscall *syscall = actor->call.syscall;
	struct file *file;

	/* Or a number might keep the name of a file that it no longer is. */
	if (!model->has.descriptor_calls)
		return to;
	/* The model has already freed the number of one that is being closed. */
	if (syscall && *syscall->name == 'c' && !strcmp(syscall->name, "close"))
		file = actor->call.file;
	else
		file = process_file(model, actor, fd);
	if (!file)
		return to;
	if (file->is_socket || (file->solution && file->solution->is_socket))
		return put_literal(put_socket(put_literal(to, "<"), model, file), ">");
	if (file->solution && file->solution->standing == FILE_NAMED)
		file = file->solution;
	return known_of(file)->name ? stpcpy(to, known_of(file)->name) : put_file(to, model, file);
}
