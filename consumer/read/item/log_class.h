/* SPDX-License-Identifier: MIT */
/* A log's messages as events: one class for each list of argument types. */
#ifndef RUBATO_ITEM_LOG_CLASS_H
#define RUBATO_ITEM_LOG_CLASS_H

#include "consumer/format/log/block.h"
#include "consumer/read/item/message.h"

/* Messages of any further list have the first class, which leaves the arguments out. */
#define LOG_CLASSES_MAX 4096

/* Starts zeroed. */
struct log_classes {
	char (*keys)[RUBATO_FORMAT_ARGUMENTS + 1]; /* a letter for each argument */
	u32 count;
};

int log_classes_add(struct log_classes *classes, const struct log_template *template);
/* Returns the class's id. */
u32 log_classes_find(const struct log_classes *classes, const struct log_template *template);
int log_classes_declare(const struct log_classes *classes, struct schema *schema);

/* Sets the payload and text of an event that has its type. */
int log_event_fill(struct rubato_item *event, const struct log_message *message,
		   struct message_space *space);

#endif
