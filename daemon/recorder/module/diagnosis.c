// SPDX-License-Identifier: MIT
#include "daemon/recorder/module/diagnosis.h"

#include <stdarg.h>

#include "consumer/base/cleanup.h"

#define BUILD "meson setup --wipe build && meson install -C build"

struct evidence {
	const struct system *system;
	const struct error *failure;
	const struct rubato_module_info *info;
	const struct error *no_ftrace;
};

PRINTF_LIKE(3)
static void find(struct finding *finding, enum finding_status status, const char *format, ...)
{
	va_list arguments;

	finding->status = status;
	va_start(arguments, format);
	vsnprintf(finding->text, sizeof(finding->text), format, arguments);
	va_end(arguments);
}

#define advise(finding, ...) snprintf((finding)->remedy, sizeof((finding)->remedy), __VA_ARGS__)

static bool needs_loading(const struct evidence *evidence)
{
	return evidence->failure && !evidence->system->module_loaded;
}

static bool needs_building(const struct evidence *evidence)
{
	return needs_loading(evidence) && !*evidence->system->module_path;
}

static bool lacks_privilege(const struct evidence *evidence)
{
	const struct system *system = evidence->system;

	return evidence->failure &&
	       (!system->is_root || system->in_user_namespace || !system->may_trace);
}

/* As rubatod is by its unit, which also hides the modules' files from it. */
static bool is_confined(const struct evidence *evidence)
{
	return !lacks_privilege(evidence) && !evidence->system->may_load &&
	       !evidence->system->in_container;
}

static void check_privilege(struct finding *finding, const struct evidence *evidence)
{
	const struct system *system = evidence->system;

	if (!lacks_privilege(evidence)) {
		find(finding, FINDING_OK, "this user may trace");
	} else if (system->in_user_namespace) {
		find(finding, FINDING_PROBLEM,
		     "tracing needs the machine's own root, and this is a user namespace");
		advise(finding, "run this with sudo on the host, which also sees every container");
	} else if (!system->is_root) {
		find(finding, FINDING_PROBLEM, "tracing needs root");
		advise(finding, "run this with sudo");
	} else {
		find(finding, FINDING_PROBLEM,
		     "this process has neither CAP_PERFMON nor CAP_SYS_ADMIN");
		advise(finding, "grant it CAP_PERFMON (in a container: --cap-add PERFMON)");
	}
}

static void check_lockdown(struct finding *finding, const struct evidence *evidence)
{
	enum lockdown lockdown = evidence->system->lockdown;

	if (lockdown == LOCKDOWN_CONFIDENTIALITY && evidence->failure) {
		find(finding, FINDING_PROBLEM,
		     "the kernel is in confidentiality lockdown, which forbids all tracing");
		advise(finding,
		       "reboot with lockdown=integrity, or with no lockdown= on the kernel's command line");
	} else {
		find(finding, FINDING_OK,
		     lockdown ? "integrity mode, which allows tracing" : "none seen");
	}
}

static void check_container(struct finding *finding, const struct evidence *evidence)
{
	const struct system *system = evidence->system;

	if (!system->in_container) {
		find(finding, FINDING_OK, "not in one");
	} else if (needs_loading(evidence) && !system->may_load) {
		find(finding, FINDING_PROBLEM,
		     "the rubato module is not loaded, and this container cannot load it");
		advise(finding,
		       "run 'modprobe rubato' on the host, and give the container --device " RUBATO_DEVICE
		       " --cap-add PERFMON");
	} else {
		find(finding, FINDING_WARNING,
		     "a trace shows the whole host, and the host's process ids");
	}
}

static void check_signing(struct finding *finding, const struct evidence *evidence)
{
	const struct system *system = evidence->system;
	bool refused = !needs_building(evidence) && !lacks_privilege(evidence);

	if (!system->needs_signature) {
		find(finding, FINDING_OK, "not required");
	} else if (!needs_loading(evidence)) {
		find(finding, FINDING_OK, "required, and the module is loaded");
	} else {
		find(finding, refused ? FINDING_PROBLEM : FINDING_WARNING,
		     "this kernel loads only modules that are signed with a key it trusts%s",
		     system->secure_boot ? ", because of Secure Boot" : "");
		advise(finding,
		       "sign rubato.ko with the kernel's scripts/sign-file and enrol the key with 'mokutil --import', or %s",
		       system->secure_boot ? "turn Secure Boot off" :
					     "boot without lockdown= and module.sig_enforce");
	}
}

static void report_unbuilt(struct finding *finding, const struct system *system)
{
	const char *release = system->names.release;

	if (*system->other_release)
		find(finding, FINDING_PROBLEM,
		     "the rubato module is not loaded: it is installed for Linux %s, but this is %s",
		     system->other_release, release);
	else
		find(finding, FINDING_PROBLEM,
		     "the rubato module is not loaded, and not installed for Linux %s", release);
	advise(finding,
	       "%sbuild and install it (" BUILD "), or insmod rubato.ko from the build tree",
	       system->has_headers ?
		       "" :
		       "install this kernel's headers ('rubato doctor' says how), then ");
}

static void check_module(struct finding *finding, const struct evidence *evidence)
{
	const struct system *system = evidence->system;
	const struct rubato_module_info *info = evidence->info;

	if (!evidence->failure && strncmp(info->version, RUBATO_VERSION, sizeof(info->version))) {
		find(finding, FINDING_WARNING, "version %.32s is loaded, and this program is %s",
		     info->version, RUBATO_VERSION);
		advise(finding,
		       "they work together; to match them, run 'rmmod rubato' while no trace runs");
	} else if (!evidence->failure) {
		find(finding, FINDING_OK, "version %.32s is loaded", info->version);
	} else if (needs_loading(evidence) && system->loading_disabled) {
		find(finding, FINDING_PROBLEM,
		     "the rubato module is not loaded, and kernel.modules_disabled forbids loading it");
		advise(finding,
		       "have it loaded at boot, by a line 'rubato' in /etc/modules-load.d/rubato.conf, and reboot");
	} else if (needs_loading(evidence) && is_confined(evidence)) {
		find(finding, FINDING_PROBLEM,
		     "the rubato module is not loaded, and this process may not load modules");
		advise(finding,
		       "run 'modprobe rubato' as root; if that fails, 'rubato doctor' says why");
	} else if (needs_building(evidence)) {
		report_unbuilt(finding, system);
	} else if (needs_loading(evidence) && !system->module_indexed) {
		find(finding, FINDING_PROBLEM,
		     "the rubato module is not loaded, as modprobe does not know of %.900s",
		     system->module_path);
		advise(finding, "run depmod as root");
	} else if (lacks_privilege(evidence) || system->lockdown == LOCKDOWN_CONFIDENTIALITY) {
		find(finding, FINDING_OK, "%s, but could not be tried",
		     system->module_loaded ? "loaded" : "installed");
	} else {
		find(finding, FINDING_PROBLEM, "%s", evidence->failure->cause);
		advise(finding, "%s", evidence->failure->remedy);
	}
}

static void check_headers(struct finding *finding, const struct evidence *evidence)
{
	const char *release = evidence->system->names.release;

	if (evidence->system->has_headers) {
		find(finding, FINDING_OK, "installed for Linux %s", release);
	} else if (!needs_building(evidence)) {
		find(finding, FINDING_OK, "not installed, and needed only to build the module");
	} else {
		find(finding, FINDING_PROBLEM,
		     "building the module needs the headers of Linux %s, which are not installed",
		     release);
		advise(finding,
		       "Debian: apt install linux-headers-%s; Fedora: dnf install kernel-devel-%s",
		       release, release);
	}
}

static void check_tracefs(struct finding *finding, const struct evidence *evidence)
{
	const struct system *system = evidence->system;

	if (system->has_syscall_formats) {
		find(finding, FINDING_OK, "names the arguments of syscalls");
	} else if (system->tracefs && system->tracefs != -ENODEV) {
		find(finding, FINDING_WARNING,
		     "cannot be read (%s), so syscall arguments have no names",
		     strerror(-system->tracefs));
		advise(finding, "%s",
		       system->is_root ? "mount tracefs on /sys/kernel/tracing" :
					 "run this with sudo");
	} else {
		find(finding, FINDING_WARNING,
		     "does not describe syscalls, so their arguments have no names");
		advise(finding, "use a kernel with CONFIG_FTRACE_SYSCALLS");
	}
}

static void check_ftrace(struct finding *finding, const struct evidence *evidence)
{
	if (!evidence->no_ftrace) {
		find(finding, FINDING_OK, "can record without the module");
		return;
	}
	find(finding, FINDING_WARNING, "%s", evidence->no_ftrace->cause);
	advise(finding, "%s", evidence->no_ftrace->remedy);
}

void diagnosis_make(struct diagnosis *diagnosis, const struct system *system,
		    const struct error *failure, const struct rubato_module_info *info,
		    const struct error *no_ftrace)
{
	static const struct {
		const char *name;
		void (*run)(struct finding *finding, const struct evidence *evidence);
	} checks[] = {
		{ "privilege", check_privilege }, { "lockdown", check_lockdown },
		{ "container", check_container }, { "signing", check_signing },
		{ "module", check_module },	  { "headers", check_headers },
		{ "tracefs", check_tracefs },	  { "ftrace", check_ftrace },
	};
	const struct evidence evidence = { system, failure, info, no_ftrace };

	static_assert(ARRAY_SIZE(checks) == DIAGNOSIS_CHECKS, "a finding for each check");
	for (size_t i = 0; i < DIAGNOSIS_CHECKS; i++) {
		diagnosis->findings[i] = (struct finding){ .check = checks[i].name };
		checks[i].run(&diagnosis->findings[i], &evidence);
		if (!no_ftrace && diagnosis->findings[i].status == FINDING_PROBLEM)
			diagnosis->findings[i].status = FINDING_WARNING;
	}
}

void diagnosis_explain(struct error *failure)
{
	struct diagnosis diagnosis;
	struct system system;

	system_inspect(&system);
	diagnosis_make(&diagnosis, &system, failure, NULL, failure);
	for (size_t i = 0; i < DIAGNOSIS_CHECKS; i++) {
		const struct finding *finding = &diagnosis.findings[i];

		if (finding->status != FINDING_PROBLEM)
			continue;
		error_describe(failure, failure->code, "%s", finding->text);
		error_describe_remedy(failure, "%s", finding->remedy);
		return;
	}
}
