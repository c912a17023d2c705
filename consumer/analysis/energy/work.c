// SPDX-License-Identifier: MIT
#include "consumer/analysis/energy/work.h"

#include "consumer/base/cpu_list.h"

#define STATES_MAX 1024
#define FLAG_MICROWATTS 1

struct state {
	u64 domain;
	u64 khz;
	double power;
};

struct rate {
	u64 domain; /* its first CPU plus one, or 0 */
	bool is_known; /* for that frequency */
	u32 khz;
	struct work work;
};

struct reading {
	struct energy_model *energy_model;
	struct model *model;
};

static void take_domain(struct reading *reading, u64 domain, const char *members)
{
	struct cpu_list list = { 0 };
	const struct cpu *cpu;

	if (cpu_list_parse(members, &list, NULL))
		return;
	for_each_cpu(cpu, reading->model) {
		struct rate *rate = cpu_data(cpu, reading->energy_model->cpus);

		if (cpu_list_has(&list, cpu->number))
			rate->domain = domain;
	}
}

static void take_line(void *self, const struct system_line *line)
{
	struct reading *reading = self;
	struct energy_model *energy_model = reading->energy_model;
	u64 domain = line->numbers[0] + 1, khz = line->numbers[1];
	u64 number = strtoull(line->text, NULL, 0);
	struct state *state;

	if (!strcmp(line->word, "energy_cpus"))
		take_domain(reading, domain, line->text);
	if (!strcmp(line->word, "energy_flags"))
		energy_model->is_in_microwatts = number & FLAG_MICROWATTS;
	if (strcmp(line->word, "energy_power") != 0 || energy_model->states.count == STATES_MAX)
		return;
	state = model_row(reading->model, &energy_model->states, MAP_KEY(domain, khz));
	if (state)
		*state = (struct state){ domain, khz, (double)number / 1e6 };
}

void energy_model_reserve(struct energy_model *energy_model, struct model *model)
{
	energy_model->states.value_size = sizeof(struct state);
	energy_model->cpus = model_reserve(model, 0, sizeof(struct rate));
}

void energy_model_release(struct energy_model *energy_model)
{
	map_release(&energy_model->states);
}

/* The slowest state that is fast enough, as the scheduler takes it; or else the fastest. */
static const struct state *state_at(const struct energy_model *energy_model, u64 domain, u32 khz)
{
	const struct state *state, *best = NULL;

	map_for_each(state, &energy_model->states) {
		if (state->domain != domain)
			continue;
		if (!best || (best->khz < khz ? state->khz > best->khz :
						state->khz >= khz && state->khz < best->khz))
			best = state;
	}
	return best;
}

const struct work *work_per_second(struct energy_model *energy_model, struct model *model,
				   const struct cpu *cpu)
{
	struct rate *rate = cpu_data(cpu, energy_model->cpus);
	const struct state *state;
	double ghz;

	if (likely(rate->is_known && rate->khz == cpu->khz))
		return &rate->work;
	if (!energy_model->is_read)
		system_each_fact(model, take_line, &(struct reading){ energy_model, model });
	energy_model->is_read = true;

	ghz = cpu->khz / 1e6;
	state = cpu->khz ? state_at(energy_model, rate->domain, cpu->khz) : NULL;
	rate->is_known = true;
	rate->khz = cpu->khz;
	rate->work = (struct work){ { [TERM_BUSY] = 1,
				      [TERM_CYCLES] = ghz,
				      [TERM_CUBED] = ghz * ghz * ghz,
				      [TERM_MODEL] = state ? state->power : 0 },
				    .unclocked = !cpu->khz,
				    .unmodelled = !state };
	return &rate->work;
}
