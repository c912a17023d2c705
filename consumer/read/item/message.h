/* SPDX-License-Identifier: MIT */
/* Events that are printf messages: an application's, and rubato_printk's. */
#ifndef RUBATO_ITEM_MESSAGE_H
#define RUBATO_ITEM_MESSAGE_H

#include "consumer/format/log/template.h"
#include "consumer/read/item/item.h"

#define MESSAGE_LOG_NAME "log:message"
/* Selects every kind of message. An item is one if it has a `text`. */
#define MESSAGE_GLOBS MESSAGE_LOG_NAME ",rubato:printk"

/* The index of the field that has the text, or -ENOENT. Those after it only repeat its parts. */
int message_field(const struct schema_class *class);

/* Where an event's text and payload are put together. Starts zeroed. */
struct message_space {
	struct log_text text;
	struct log_text payload;
};

void message_space_release(struct message_space *space);

/* Adds space->text to the payload as a string field, and makes it the item's text. */
int message_put_text(struct message_space *space, struct rubato_item *item);

/* Fills in the message of a rubato:printk event, which is stored as a format and arguments. */
int message_complete_printk(struct message_space *space, struct rubato_item *event);

#endif
