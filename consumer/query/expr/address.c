// SPDX-License-Identifier: MIT
/* From a network address, as `print` shows one, to comparisons of a field's bytes. */
#include <arpa/inet.h>
#include <ctype.h>
#include <stdint.h>
#include <sys/param.h>

#include "consumer/base/text/address.h"
#include "consumer/format/schema/address_fields.h"
#include "consumer/query/expr/internal.h"

#define V4_BITS 32
#define V6_BITS 128
#define MAPPED_BITS (V6_BITS - V4_BITS)

/* IPv4 is held as ::ffff:a.b.c.d, as a socket of IPv6 has it. */
struct network {
	struct in6_addr host;
	u32 bits; /* of the prefix */
	bool is_any; /* of either family */
	s32 port; /* or -1 */
};

/* The first `size` bytes of an address, of which only the bits in `mask` count. */
struct pattern {
	u8 bytes[sizeof(struct sockaddr_un)];
	u8 mask[sizeof(struct sockaddr_un)];
	u32 size;
};

static bool parse_number(const char *text, u32 most, u32 *number)
{
	char *end;
	unsigned long long value = strtoull(text, &end, 10);

	*number = value;
	return isdigit((unsigned char)*text) && !*end && value <= most;
}

/* Takes the port and the brackets off. Returns the rest, or NULL. */
static char *cut_port(char *text, s32 *port)
{
	char *colon = strrchr(text, ':'), *bracket = *text == '[' ? strchr(text, ']') : NULL;
	u32 number;

	*port = -1;
	if (colon && (bracket ? colon == bracket + 1 : colon == strchr(text, ':'))) {
		if (!parse_number(colon + 1, UINT16_MAX, &number))
			return NULL;
		*port = number;
		*colon = '\0';
	}
	if (!bracket)
		return text;
	*bracket = '\0';
	return bracket[1] ? NULL : text + 1;
}

static bool parse_network(const char *word, struct network *network)
{
	char copy[RUBATO_GLOB_MAX], *prefix, *host;
	u32 most = V6_BITS, bits;

	*network = (struct network){ 0 };
	snprintf(copy, sizeof(copy), "%s", word);
	prefix = cut_port(copy, &network->port);
	if (!prefix)
		return false;
	network->is_any = !strcmp(prefix, "*");
	if (network->is_any)
		return true;
	host = strsep(&prefix, "/");
	if (inet_pton(AF_INET, host, &network->host.s6_addr32[3]) == 1) {
		network->host.s6_addr16[5] = UINT16_MAX;
		most = V4_BITS;
	} else if (inet_pton(AF_INET6, host, &network->host) != 1) {
		return false;
	}
	bits = most;
	if (prefix && !parse_number(prefix, most, &bits))
		return false;
	network->bits = V6_BITS - most + bits;
	return true;
}

static bool is_v4(const struct network *network)
{
	return network->bits >= MAPPED_BITS && IN6_IS_ADDR_V4MAPPED(&network->host);
}

static void expect(struct pattern *pattern, u32 offset, const void *bytes, u32 bits)
{
	for (u32 i = 0; 8 * i < bits; i++) {
		pattern->mask[offset + i] = 0xff00 >> MIN(bits - 8 * i, 8);
		pattern->bytes[offset + i] = ((const u8 *)bytes)[i] & pattern->mask[offset + i];
	}
	pattern->size = MAX(pattern->size, offset + howmany(bits, 8));
}

static void expect_host(struct pattern *pattern, u32 offset, const struct network *network,
			sa_family_t family)
{
	if (network->is_any)
		return;
	if (family == AF_INET)
		expect(pattern, offset, &network->host.s6_addr32[3], network->bits - MAPPED_BITS);
	else
		expect(pattern, offset, &network->host, network->bits);
}

static struct pattern pattern_of_family(sa_family_t family)
{
	struct pattern pattern = { 0 };

	expect(&pattern, 0, &family, 8 * sizeof(family));
	return pattern;
}

/* With `is_whole`, a sequence must end where the pattern does. */
static void accept_pattern(struct expr_parts *parts, const struct schema_field *field,
			   const struct pattern *pattern, bool is_whole)
{
	u32 lead = field->type == SCHEMA_SEQUENCE ? sizeof(u16) : 0;

	if (lead)
		expr_parts_need(parts, pattern->size, is_whole ? pattern->size : UINT16_MAX);
	for (u32 at = 0; at < pattern->size;) {
		u32 size = sizeof(u64), start;
		struct expr_part *part;

		/* The last load overlaps the one before, and so stays inside the pattern. */
		while (size > pattern->size)
			size /= 2;
		start = MIN(at, pattern->size - size);
		part = expr_parts_add(parts, lead + start, size);
		part->mask = 0;
		memcpy(&part->mask, pattern->mask + start, size);
		memcpy(&part->low, pattern->bytes + start, size);
		at = start + size;
	}
	expr_parts_accept(parts);
}

static void accept_socket(struct expr_parts *parts, const struct schema_field *field,
			  const struct network *network, sa_family_t family)
{
	struct pattern pattern = pattern_of_family(family);
	in_port_t port = htons(network->port);

	if (network->port >= 0)
		expect(&pattern, offsetof(struct sockaddr_in, sin_port), &port, 8 * sizeof(port));
	expect_host(&pattern,
		    family == AF_INET ? offsetof(struct sockaddr_in, sin_addr) :
					offsetof(struct sockaddr_in6, sin6_addr),
		    network, family);
	accept_pattern(parts, field, &pattern, false);
}

static int bind_host(const struct network *network, const struct schema_field *field,
		     struct expr_parts *parts, struct error *error)
{
	sa_family_t family = field->length == sizeof(struct in_addr) ? AF_INET : AF_INET6;
	struct pattern pattern = { .size = 1 };

	if (network->port >= 0) {
		error_usage(error, "%s is an address without a port", field->name);
		return error_remedy(error, "test the port's own field, such as dport");
	}
	if (family == AF_INET && !network->is_any && !is_v4(network)) {
		error_usage(error, "this never holds: %s is an address of IPv4", field->name);
		return EXPR_NEVER;
	}
	expect_host(&pattern, 0, network, family);
	accept_pattern(parts, field, &pattern, false);
	return EXPR_DEPENDS;
}

/* "/run/a.sock" or "@abstract", or the start of one and '*'. */
static int bind_local(const char *name, const struct schema_field *field, struct expr_parts *parts,
		      struct error *error)
{
	const u32 offset = offsetof(struct sockaddr_un, sun_path);
	struct pattern pattern = pattern_of_family(AF_UNIX);
	size_t length = strcspn(name, "*");

	if (name[length] && name[length + 1])
		return error_usage(error, "a socket's name takes '*' only at its end");
	if (field->type != SCHEMA_SEQUENCE || offset + length > sizeof(pattern.bytes)) {
		error_usage(error, "this never holds: %s cannot be that name", field->name);
		return EXPR_NEVER;
	}
	expect(&pattern, offset, name, 8 * length);
	if (*name == '@')
		pattern.bytes[offset] = '\0';
	accept_pattern(parts, field, &pattern, !name[length]);
	return EXPR_DEPENDS;
}

/* "netlink:PID" or "family:17". */
static bool bind_other(const char *word, const struct schema_field *field, struct expr_parts *parts)
{
	const char *colon = strchr(word, ':');
	struct pattern pattern;
	u32 number;

	if (!colon || !parse_number(colon + 1, UINT32_MAX, &number))
		return false;
	if (!strncasecmp(word, "netlink:", strlen("netlink:"))) {
		pattern = pattern_of_family(AF_NETLINK);
		expect(&pattern, offsetof(struct socket_address, netlink.pid), &number,
		       8 * sizeof(number));
	} else if (!strncasecmp(word, "family:", strlen("family:")) && number <= UINT16_MAX) {
		pattern = pattern_of_family(number);
	} else {
		return false;
	}
	accept_pattern(parts, field, &pattern, false);
	return true;
}

int expr_bind_address(const struct expr_node *leaf, const struct schema_field *field,
		      struct expr_parts *parts, u32 *at, struct error *error)
{
	bool is_socket = field_address_form(field) == ADDRESS_SOCKET;
	const char *word = leaf->value.text;
	struct network network;

	if (leaf->mask.text || leaf->relation > EXPR_UNEQUAL) {
		error_usage(error, "%s is an address, which takes only == and !=", field->name);
		return error_remedy(error, "for a network, write %s == 10.0.0.0/8", field->name);
	}
	*at = leaf->value.at;
	parts->negated = leaf->relation == EXPR_UNEQUAL;
	if (is_socket && *word && strchr("/@.", *word))
		return bind_local(word, field, parts, error);
	if (is_socket && bind_other(word, field, parts))
		return EXPR_DEPENDS;
	if (!parse_network(word, &network)) {
		error_usage(error, "%s is an address, and '%s' is none", field->name, word);
		return error_remedy(error, "write one such as 127.0.0.1, 10.0.0.0/8 or ::1%s",
				    is_socket ? "; 127.0.0.1:80, [::1]:80 or *:80; or a path" : "");
	}
	if (!is_socket)
		return bind_host(&network, field, parts, error);
	if (network.is_any || is_v4(&network))
		accept_socket(parts, field, &network, AF_INET);
	accept_socket(parts, field, &network, AF_INET6);
	return EXPR_DEPENDS;
}
