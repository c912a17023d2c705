/* SPDX-License-Identifier: MIT */
/* All the tables of one trace, and their names. */
#ifndef RUBATO_TABLES_CATALOG_H
#define RUBATO_TABLES_CATALOG_H

#include "consumer/analysis/sql/tables/table.h"

/* Starts zeroed, and needs releasing after a failure too. */
struct sql_catalog {
	struct map tables; /* struct sql_table, by its name in lower case */
};

int sql_catalog_fill(struct sql_catalog *catalog, const struct sql_input *input);
void sql_catalog_release(struct sql_catalog *catalog);

#endif
