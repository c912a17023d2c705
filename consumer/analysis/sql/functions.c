// SPDX-License-Identifier: MIT
/* The functions that SQLite lacks and that traces call for. */
#include "consumer/analysis/sql/database.h"
#include "consumer/base/array.h"

#define FLAGS (SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS)
#define MILLION 1000000ULL
#define WHOLE (100 * MILLION)

union number {
	s64 integer;
	double real;
};

/* Integers stay exact, unless there is a real among them. */
struct sample {
	union number *values;
	size_t count;
	bool is_real;
	u64 share; /* in millionths of a percent */
};

static void make_real(struct sample *sample)
{
	for (size_t i = 0; i < sample->count; i++)
		sample->values[i].real = (double)sample->values[i].integer;
	sample->is_real = true;
}

static bool is_number(sqlite3_value *value)
{
	int type = sqlite3_value_numeric_type(value);

	return type == SQLITE_INTEGER || type == SQLITE_FLOAT;
}

static void add_to_sample(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	struct sample *sample = sqlite3_aggregate_context(context, sizeof(*sample));
	double percent = argc > 1 ? sqlite3_value_double(argv[1]) : 50;

	if ((argc > 1 && !is_number(argv[1])) || percent < 0 || percent > 100) {
		sqlite3_result_error(context, "a percentile is a number from 0 to 100", -1);
		return;
	}
	if (sqlite3_value_type(argv[0]) == SQLITE_NULL)
		return;
	if (!is_number(argv[0])) {
		sqlite3_result_error(context, "only numbers have percentiles", -1);
		return;
	}
	if (!sample || array_grow(&sample->values, sample->count, sizeof(*sample->values))) {
		sqlite3_result_error_nomem(context);
		return;
	}
	sample->share = (u64)(percent * 2 * MILLION + 1) / 2;
	if (!sample->is_real && sqlite3_value_type(argv[0]) == SQLITE_FLOAT)
		make_real(sample);
	if (sample->is_real)
		sample->values[sample->count++].real = sqlite3_value_double(argv[0]);
	else
		sample->values[sample->count++].integer = sqlite3_value_int64(argv[0]);
}

static int compare_integers(const void *a, const void *b)
{
	const union number *one = a, *other = b;

	return (one->integer > other->integer) - (one->integer < other->integer);
}

static int compare_reals(const void *a, const void *b)
{
	const union number *one = a, *other = b;

	return (one->real > other->real) - (one->real < other->real);
}

/* By nearest rank, so it is one of the values. */
static void give_percentile(sqlite3_context *context)
{
	struct sample *sample = sqlite3_aggregate_context(context, 0);
	union number found;
	u64 rank;

	if (!sample || !sample->count)
		return;
	qsort(sample->values, sample->count, sizeof(*sample->values),
	      sample->is_real ? compare_reals : compare_integers);
	rank = (sample->share * sample->count + WHOLE - 1) / WHOLE;
	found = sample->values[rank ? rank - 1 : 0];
	free(sample->values);
	if (sample->is_real)
		sqlite3_result_double(context, found.real);
	else
		sqlite3_result_int64(context, found.integer);
}

static void give_time(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	sqlite3_result_int64(context, (s64) * (const u64 *)sqlite3_user_data(context));
}

int functions_install(struct sql *sql)
{
	const struct sql_request *request = &sql->input.request;
	const struct {
		const char *name;
		int arguments;
		const u64 *time; /* or NULL for a percentile */
	} functions[] = {
		{ "percentile", 2 },
		{ "median", 1 },
		{ "trace_start", 0, &request->start },
		{ "trace_end", 0, &request->end },
	};
	int code = SQLITE_OK;

	for (size_t i = 0; !code && i < ARRAY_SIZE(functions); i++) {
		const u64 *time = functions[i].time;

		code = sqlite3_create_function(sql->db, functions[i].name, functions[i].arguments,
					       FLAGS, (void *)time, time ? give_time : NULL,
					       time ? NULL : add_to_sample,
					       time ? NULL : give_percentile);
	}
	return database_errno(code);
}
