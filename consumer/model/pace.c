// SPDX-License-Identifier: MIT
/* Each CPU's speed, from the frequency channel, which no pause or loss of events touches. */
#include "consumer/model/parts.h"

#define MEASURED_STEP_KHZ 100000

u32 speed_step(const struct speed *speed)
{
	u64 steps = ((u64)speed->khz + MEASURED_STEP_KHZ / 2) / MEASURED_STEP_KHZ;

	return speed->measured && steps ? steps * MEASURED_STEP_KHZ : speed->khz;
}

/* The limit of a CPU that boosts above it is no cap. */
bool speed_is_held(const struct speed *speed, u32 top_khz)
{
	u32 limit = speed->max_khz;

	if (!limit || limit > top_khz / 10 * 9 || (speed->top_khz && limit >= speed->top_khz))
		return false;
	return speed->khz >= limit / 100 * 97 && speed->khz <= limit / 100 * 103;
}

void pace_cut(struct model *model, struct cpu *cpu, u64 time, u32 next_khz)
{
	struct pace pace = { { MIN(cpu->speed_since, time), time }, cpu, next_khz };

	cpu->speed_since = MAX(cpu->speed_since, time);
	if (cpu->offline || model->suspended)
		pace.when.start = time;
	model_tell(model, pace, &pace);
}

void pace_change(struct model *model, const struct speed *speed)
{
	struct cpu *cpu = model_cpu(model, speed->cpu);
	u32 was_khz;

	if (!cpu)
		return;
	pace_cut(model, cpu, speed->time, speed_step(speed));
	/* A loss is told only when it is over, and the task may have changed within it. */
	if (!gaps_cross(&model->gaps, speed->time - 1, speed->time))
		model_cut_run(model, cpu, speed->time, 0);
	cpu->limit_moved |= cpu->speed.max_khz && cpu->speed.max_khz != speed->max_khz;
	was_khz = cpu->speed.max_khz;
	cpu->speed = *speed;
	cpu->khz = speed_step(speed);
	cpu->top_khz = MAX(MAX(cpu->top_khz, cpu->khz), MAX(speed->max_khz, speed->top_khz));
	cpu->held = speed_is_held(speed, cpu->top_khz);
	if (model->heat && speed->max_khz && speed->max_khz != was_khz)
		heat_take_limit(model, cpu, was_khz);
}
