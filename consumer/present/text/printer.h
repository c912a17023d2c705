/* SPDX-License-Identifier: MIT */
/* Items as lines of text, JSON or CSV. */
#ifndef RUBATO_TEXT_PRINTER_H
#define RUBATO_TEXT_PRINTER_H

#include "consumer/base/text/outbuf.h"
#include "consumer/format/schema/stretch.h"
#include "consumer/present/text/time_style.h"
#include "consumer/read/item/item.h"

enum printer_format {
	PRINTER_TEXT,
	PRINTER_JSON,
	PRINTER_CSV,
	PRINTER_MESSAGE, /* only messages, and only their text, byte for byte */
	PRINTER_ESCAPED_MESSAGE /* has no name: see printer_format_for() */
};

/* In that order, and then NULL. */
extern const char *const printer_format_names[];

/* The format to use for the one that was asked for, so that a terminal gets no control bytes. */
enum printer_format printer_format_for(enum printer_format format, int fd);

struct printer;

/* For the items of one trace. NULL if memory is short. */
struct printer *printer_new(enum printer_format format, struct outbuf *output);
void printer_free(struct printer *printer);
DEFINE_CLEANUP(struct printer *, printer_free)

/* Before items of a trace that was opened again. */
void printer_forget_classes(struct printer *printer);

/* In text it takes the place of the time since boot. JSON gets another key, and CSV a column. */
void printer_set_time_style(struct printer *printer, const struct time_style *style);

/* What comes before the first item: in CSV, the names of the columns. */
int printer_begin(struct printer *printer);
/* If not, they too are for the caller to tell. */
bool printer_shows_losses(const struct printer *printer);
/* The time, CPU and task with which a line begins, in up to 256 bytes. */
char *printer_put_head(char *to, struct printer *printer, const struct rubato_item *item);
/* An event or a loss. Damage is for the caller to tell. */
int printer_put(struct printer *printer, const struct rubato_item *item);
/* Only if it shows losses. */
int printer_put_stretch(struct printer *printer, const struct stretch *stretch);

#endif
