/* SPDX-License-Identifier: Apache-2.0 */
/* Whether podman and Docker will run the hook, and CRI-O will not stumble over it. */
#include <libgen.h>
#include <limits.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "ctl/doctor/doctor.h"
#include "ctl/doctor/probe.h"
#include "plan/match.h"
#include "plan/plan.h"
#include "vfplug.h"

#define DEFAULT_HOOKS_DIR "/usr/share/containers/oci/hooks.d"
#define LOCAL_HOOKS_DIR "/etc/containers/oci/hooks.d"
#define DROP_IN_SOURCE "/share/vfplug/containers.conf"
#define DROP_IN_DIR "/etc/containers/containers.conf.d"

static bool has_stage(const struct json *file, const char *stage)
{
	CLEANUP(strv_clear) struct strv stages = { 0 };

	json_to_strv(json_get(file, "stages"), &stages);
	return strv_contains(&stages, stage);
}

/* Notes the program of each file that runs vfplug-hook at the stage, by the file's name. A file
 * overrides those of its name in earlier folders. */
static void scan_folder(struct doctor *doctor, const char *folder, const char *stage,
			struct labels *programs)
{
	CLEANUP(strv_clear) struct strv names = { 0 };

	directory_list(folder, &names);
	for (size_t i = 0; i < names.count; i++) {
		CLEANUP(json_free) struct json *file = NULL;
		const char *program;

		if (!text_ends_with(names.items[i], ".json"))
			continue;
		file = probe_read_json("%s/%s", folder, names.items[i]);
		program = json_get_text(json_get(file, "hook"), "path");
		labels_remove(programs, names.items[i]);
		if (program && text_ends_with(program, "/vfplug-hook") && has_stage(file, stage) &&
		    labels_set(programs, names.items[i], program) < 0)
			doctor_no_memory(doctor);
	}
}

static void check_program(struct doctor *doctor, const char *file, const char *program)
{
	if (probe_is_executable("%s", program))
		return;
	doctor_find(doctor, SEVERITY_ERROR,
		    "%s runs %s, which is not executable, so containers do not start", file,
		    program);
	doctor_advise(doctor, "install vfplug again, or correct the path in that file");
}

static bool check_stage(struct doctor *doctor, const struct strv *folders, const char *stage)
{
	CLEANUP(labels_clear) struct labels programs = { 0 };

	for (size_t i = 0; i < folders->count; i++)
		scan_folder(doctor, folders->items[i], stage, &programs);
	for (size_t i = 0; i < programs.count; i++)
		check_program(doctor, programs.items[i].key, programs.items[i].value);
	return programs.count > 0;
}

static int apply_file(const char *folder, const char *name, struct strv *folders)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	if (!text_ends_with(name, ".conf") || !probe_read(&text, "%s/%s", folder, name))
		return 0;
	return hooks_dir_apply(buffer_text(&text), folders);
}

static int read_podman_folders(struct strv *folders)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	int r = strv_add(folders, DEFAULT_HOOKS_DIR);

	if (r == 0)
		r = apply_file("/usr/share/containers", "containers.conf", folders);
	if (r == 0)
		r = apply_file("/etc/containers", "containers.conf", folders);
	directory_list(DROP_IN_DIR, &names);
	for (size_t i = 0; r == 0 && i < names.count; i++)
		r = apply_file(DROP_IN_DIR, names.items[i], folders);
	return r;
}

/* The first pool whose device nodes a container can get. */
static const struct pool *pool_with_nodes(const struct config *config)
{
	for (size_t i = 0; i < config->policy_count; i++) {
		const struct policy *policy = &config->policies[i];

		if (!match_admits(policy, VFPLUG_LOCAL_NAMESPACE))
			continue;
		for (size_t j = 0; j < policy->interface_count; j++) {
			const struct pool *pool = config_pool(config, policy->interfaces[j].pool);

			if (pool->is_rdma || pool->device_type == DEVICE_TYPE_VFIO ||
			    pool->need_vhost_net)
				return pool;
		}
	}
	return NULL;
}

/* That of this program, or else one of the usual two. */
static const char *install_prefix(char program[PATH_MAX])
{
	if (realpath("/proc/self/exe", program)) {
		const char *prefix = dirname(dirname(program));

		if (file_exists("%s" DROP_IN_SOURCE, prefix))
			return prefix;
	}
	return file_exists("/usr" DROP_IN_SOURCE) ? "/usr" : "/usr/local";
}

static void check_podman(struct doctor *doctor)
{
	CLEANUP(strv_clear) struct strv folders = { 0 };
	const struct pool *pool = pool_with_nodes(doctor->config);
	char program[PATH_MAX];

	if (read_podman_folders(&folders) < 0)
		doctor_no_memory(doctor);
	if (!check_stage(doctor, &folders, "createRuntime")) {
		doctor_find(
			doctor, SEVERITY_ERROR,
			"podman's hook folders do not have vfplug.json, so containers get no interfaces");
		doctor_advise(doctor, "%s",
			      file_exists(DEFAULT_HOOKS_DIR "/vfplug.json")
				      ? "add " DEFAULT_HOOKS_DIR " to hooks_dir in containers.conf"
				      : "install vfplug, which puts it in " DEFAULT_HOOKS_DIR);
	}
	if (pool && !check_stage(doctor, &folders, "precreate")) {
		doctor_find(
			doctor, SEVERITY_ERROR,
			"podman has no precreate hook, so containers cannot get the device nodes of pool %s",
			pool->name);
		doctor_advise(doctor,
			      "run `mkdir -p " DROP_IN_DIR " && ln -s %s" DROP_IN_SOURCE
			      " " DROP_IN_DIR "/50-vfplug.conf`",
			      install_prefix(program));
	}
}

static void check_docker(struct doctor *doctor)
{
	CLEANUP(json_free)
	struct json *spec =
		probe_read_json("/etc/cdi/vfplug.json") ?: probe_read_json("/run/cdi/vfplug.json");
	const struct json *edits =
		json_get(json_at(json_get(spec, "devices"), 0), "containerEdits");
	const char *program = json_get_text(json_at(json_get(edits, "hooks"), 0), "path");

	if (program) {
		check_program(doctor, "the CDI file vfplug.json", program);
		return;
	}
	doctor_find(doctor, SEVERITY_WARNING,
		    "/etc/cdi/vfplug.json is missing or damaged, so Docker cannot use vfplug");
	doctor_advise(doctor, "install vfplug, which puts it there");
}

static void check_crio_folder(struct doctor *doctor, const char *folder)
{
	CLEANUP(labels_clear) struct labels programs = { 0 };

	scan_folder(doctor, folder, "precreate", &programs);
	for (size_t i = 0; i < programs.count; i++) {
		doctor_find(doctor, SEVERITY_ERROR,
			    "CRI-O does not start while %s/%s has the stage precreate", folder,
			    programs.items[i].key);
		doctor_advise(
			doctor,
			"remove it, and give podman that hook through hooks_dir in containers.conf");
	}
}

bool check_hooks(struct doctor *doctor)
{
	const bool local = plan_admits(doctor->config, VFPLUG_LOCAL_NAMESPACE);
	const bool podman = local && probe_is_installed("podman");
	const bool docker = local && probe_is_installed("dockerd");
	const bool crio = probe_is_installed("crio");

	if (podman)
		check_podman(doctor);
	if (docker)
		check_docker(doctor);
	if (crio) {
		check_crio_folder(doctor, DEFAULT_HOOKS_DIR);
		check_crio_folder(doctor, LOCAL_HOOKS_DIR);
	}
	return podman || docker || crio;
}
