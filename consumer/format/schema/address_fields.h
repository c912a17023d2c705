/* SPDX-License-Identifier: MIT */
/* Which fields hold network addresses. */
#ifndef RUBATO_SCHEMA_ADDRESS_FIELDS_H
#define RUBATO_SCHEMA_ADDRESS_FIELDS_H

#include <netinet/in.h>

#include "consumer/base/text/words.h"
#include "consumer/format/schema/schema.h"

enum address_form {
	ADDRESS_NONE,
	ADDRESS_HOST, /* the 4 bytes of IPv4, or the 16 of IPv6 */
	ADDRESS_SOCKET /* a struct sockaddr */
};

/* The kernel's are arrays of bytes. Their names and lengths tell them, in traces of any age. */
static inline enum address_form field_address_form(const struct schema_field *field)
{
	if (field->display == SCHEMA_SOCKADDR)
		return ADDRESS_SOCKET;
	if (field->type != SCHEMA_ARRAY || field->size != 1 ||
	    !name_is_among(field->name, " daddr daddr_v6 dst dstaddr gw gw4 gw6 ipaddr primary_key4"
					" primary_key6 saddr saddr_v6 src srcaddr "))
		return ADDRESS_NONE;
	if (field->length == sizeof(struct in_addr) || field->length == sizeof(struct in6_addr))
		return ADDRESS_HOST;
	return field->length == sizeof(struct sockaddr_in6) ? ADDRESS_SOCKET : ADDRESS_NONE;
}

#endif
