// SPDX-License-Identifier: MIT
/*
 * How kernels and trace-cmd's plug-ins print the events that pairs of key and value do not fit,
 * with the names that the fields have in the kernel. form.c says what the letters mean.
 */
#include <fnmatch.h>

#include "consumer/read/import/text/fields.h"

#define FORMS_MAX 4
#define TASK "comm={c comm} pid={d pid} prio={d prio}"
#define PLUGIN_TASK "{c comm}:{d pid} [{d prio}]"
#define REQUEST "{D dev} {w rwbs}"
#define SECTORS "{u sector} + {u nr_sector}"
#define PRIORITY "{w _},{d _},{d _}"
#define PAGE "dev {D s_dev} ino {x i_ino}"
#define WORK "work struct {x work}"

/* clang-format off */
static const struct {
	const char *events;
	const char *forms[FORMS_MAX + 1];
} rows[] = {
	{ "sched_switch", {
		"prev_comm={c prev_comm} prev_pid={d prev_pid} prev_prio={d prev_prio}"
		" prev_state={S prev_state} ==> next_comm={c next_comm} next_pid={d next_pid}"
		" next_prio={d next_prio}",
		"prev_comm={c prev_comm} prev_pid={d prev_pid} prev_prio={d prev_prio}"
		" prev_state={S prev_state} next_comm={c next_comm} next_pid={d next_pid}"
		" next_prio={d next_prio}",
		"{c prev_comm}:{d prev_pid} [{d prev_prio}] {S prev_state} ==>"
		" {c next_comm}:{d next_pid} [{d next_prio}]" } },
	{ "sched_wak*", {
		TASK " target_cpu={d target_cpu}",
		TASK " success={d success} target_cpu={d target_cpu}",
		PLUGIN_TASK " CPU:{d target_cpu}",
		PLUGIN_TASK " success={d success} CPU:{d target_cpu}" } },
	{ "sched_migrate_task", { TASK " orig_cpu={d orig_cpu} dest_cpu={d dest_cpu}" } },
	{ "sched_process_fork", {
		"comm={c parent_comm} pid={d parent_pid} child_comm={c child_comm}"
		" child_pid={d child_pid}" } },
	{ "sched_process_exec", { "filename={s filename} pid={d pid} old_pid={d old_pid}" } },
	{ "sched_process_*", { TASK } },
	{ "sched_stat_runtime", {
		"comm={c comm} pid={d pid} runtime={u runtime} [ns]",
		"comm={c comm} pid={d pid} runtime={u runtime} [ns] vruntime={u vruntime} [ns]" } },
	{ "task_newtask", {
		"pid={d pid} comm={c comm} clone_flags={x clone_flags}"
		" oom_score_adj={d oom_score_adj}" } },
	{ "task_rename", {
		"pid={d pid} oldcomm={c oldcomm} newcomm={c newcomm}"
		" oom_score_adj={d oom_score_adj}" } },
	{ "signal_generate", {
		"sig={d sig} errno={d errno} code={d code} comm={c comm} pid={d pid} grp={d group}"
		" res={d result}" } },
	{ "softirq_*", { "vec={d vec} [action={w _}]" } },
	{ "irq_handler_entry", { "irq={d irq} name={s name}" } },
	{ "irq_handler_exit", { "irq={d irq} ret={e ret}" } },
	{ "sys_enter", { "NR {d id} ({A args})" } },
	{ "sys_exit", { "NR {d id} = {d ret}" } },
	{ "sys_exit_*", { "{r ret}" } },
	{ "block_rq_requeue", {
		REQUEST " ({s _}) " SECTORS " [{d _}]",
		REQUEST " ({s _}) " SECTORS " " PRIORITY " [{d _}]" } },
	{ "block_rq_[ce]*", {
		REQUEST " ({s _}) " SECTORS " [{d error}]",
		REQUEST " ({s _}) " SECTORS " " PRIORITY " [{d error}]" } },
	{ "block_[ri][qo]_[imsd]*", {
		REQUEST " {u bytes} ({s _}) " SECTORS " [{c comm}]",
		REQUEST " {u bytes} ({s _}) " SECTORS " " PRIORITY " [{c comm}]" } },
	{ "block_bio_complete", { REQUEST " " SECTORS " [{d error}]" } },
	{ "block_*_remap", {
		REQUEST " " SECTORS " <- ({D old_dev}) {u old_sector}",
		REQUEST " " SECTORS " <- ({D old_dev}) {u old_sector} {u nr_bios}" } },
	{ "block_split", { REQUEST " {u sector} / {u new_sector} [{c comm}]" } },
	{ "block_*_buffer", { "{D dev} sector={u sector} size={u size}" } },
	{ "block_plug", { "[{c comm}]" } },
	{ "block_unplug", { "[{c comm}] {d nr_rq}" } },
	{ "block_*", { REQUEST " " SECTORS " [{c comm}]" } },
	{ "mm_filemap_*_page_cache", {
		PAGE " pfn={x pfn} ofs={u ofs} order={u order}",
		PAGE " pfn={x pfn} ofs={u ofs}",
		PAGE " page={x page} pfn={d pfn} ofs={u ofs}" } },
	{ "mm_filemap_fault", { "dev={D s_dev} ino={x i_ino} ofs={u ofs}" } },
	{ "mm_filemap_*_pages", { "dev={D s_dev} ino={x i_ino} ofs={w ofs}" } },
	{ "mark_victim", {
		"pid={d pid} comm={c comm} total-vm={u total_vm}kB anon-rss={u anon_rss}kB"
		" file-rss:{u file_rss}kB shmem-rss:{u shmem_rss}kB uid={u uid}"
		" pgtables={u pgtables}kB oom_score_adj={d oom_score_adj}" } },
	{ "contention_begin", { "{x lock_addr} (flags={e flags})" } },
	{ "contention_end", { "{x lock_addr} (ret={d ret})" } },
	{ "workqueue_queue_work", {
		"work struct={x work} function={f function} workqueue={w workqueue}"
		" req_cpu={d req_cpu} cpu={d cpu}" } },
	{ "workqueue_*", {
		WORK ": function {f function}", WORK " function={f function}", WORK } },
	{ "hrtimer_expire_entry", {
		"hrtimer={x hrtimer} function={f function} now={d now}",
		"hrtimer={x hrtimer} now={d now} function={f function}" } },
	{ "hrtimer_start", {
		"hrtimer={x hrtimer} function={f function} expires={d expires}"
		" softexpires={d softexpires}" } },
	{ "cpu_frequency_limits", { "min={u min_freq} max={u max_freq} cpu_id={u cpu_id}" } },
	{ "suspend_resume", { "{w action}[{d val}] {b start}" } },
	{ "wakeup_source_*", { "{s name} state={x state}" } },
	{ "clock_*", { "{s name} state={u state} cpu_id={u cpu_id}" } },
	{ "device_pm_callback_end", { "{w driver} {s device}, err={d error}" } },
	{ "cgroup_*freeze", { "root={d root} id={u id} level={d level} path={s path}" } },
	{ "fib_table_lookup", {
		"table {u tb_id} oif {d oif} iif {d iif} proto {u proto} {i src}/{u sport} ->"
		" {i dst}/{u dport} tos {d tos} scope {d scope} flags {x flags} ==> dev {w name}"
		" gw {i gw4}/{i gw6} err {d err}" } },
	{ "fib6_table_lookup", {
		"table {u tb_id} oif {d oif} iif {d iif} proto {u proto} {i src}/{u sport} ->"
		" {i dst}/{u dport} tos {d tos} scope {d scope} flags {x flags} ==> dev {w name}"
		" gw {i gw} err {d err}" } },
	{ "print", { "{s buf}" } },
	{ "console", { "{s msg}" } },
	{ "function", { "{s ip} <-{s parent_ip}", "{s ip}" } },
	{ "kernel_stack", { "{s caller}" } },
	{ "user_stack", { "{s caller}" } },
};
/* clang-format on */

const char *const *forms_find(const char *event)
{
	static const char *const none[] = { NULL };

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		if (!fnmatch(rows[i].events, event, 0))
			return rows[i].forms;
	return none;
}
