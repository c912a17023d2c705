// SPDX-License-Identifier: MIT
/* Connections, and the waits for them. */
#include "consumer/model/parts.h"

void sockets_bind(struct model *model)
{
}

void sockets_note(struct model *model, struct wait *wait)
{
}

void sockets_release(struct model *model)
{
}
