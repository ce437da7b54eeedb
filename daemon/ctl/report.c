/* SPDX-License-Identifier: Apache-2.0 */
/* One file for a bug report. A part that cannot be had says why, and the rest is still written. */
#include <fcntl.h>
#include <sys/utsname.h>
#include <time.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "config/config.h"
#include "ctl/command.h"
#include "ctl/doctor/probe.h"
#include "ctl/redact.h"
#include "ctl/render.h"
#include "store/lease_file.h"
#include "vfplug.h"

static void add_failure(struct json *report, const char *key, const struct error *error)
{
	json_add_text(json_add_object(report, key), "error", error->message);
}

static void add_lines(struct json *object, const char *key, const char *text)
{
	struct json *lines = json_add_array(object, key);

	while (*text) {
		const size_t length = strcspn(text, "\n");
		CLEANUP(pointer_free) char *line = strndup(text, length);

		json_add_text(lines, NULL, line);
		text += length + (text[length] == '\n');
	}
}

static void add_versions(struct json *report, const struct json *daemon)
{
	CLEANUP(buffer_clear) struct buffer release = { 0 };
	struct json *versions = json_add_object(report, "versions");
	struct utsname system;

	json_add_text(versions, "vfplugctl", VFPLUG_VERSION);
	json_add_text(versions, "vfplugd", json_get_text(daemon, "version"));
	if (uname(&system) == 0) {
		json_add_text(versions, "kernel", system.release);
		json_add_text(versions, "machine", system.machine);
	}
	if (probe_read(&release, "/etc/os-release"))
		add_lines(versions, "os", buffer_text(&release));
}

static void add_config_on_disk(struct json *report, const struct ctl_arguments *arguments,
			       const struct json *status)
{
	CLEANUP(config_free) struct config *config = NULL;
	struct json *written = NULL, *part;
	struct error error;

	if (ctl_config_load(ctl_config_file(arguments), arguments, status, &config, &error) < 0 ||
	    json_parse(config->written, strlen(config->written), &written, &error) < 0) {
		add_failure(report, "config_on_disk", &error);
		return;
	}
	part = json_add_object(report, "config_on_disk");
	json_add_strv(part, "files", &config->files);
	json_add(part, "config", written);
}

static int add_lease(struct lease_file_entry *entry, void *leases)
{
	const struct lease *lease = entry->lease;
	struct json *row = json_add_object(leases, NULL);

	json_add_text(row, "device", entry->id);
	json_add_text(row, "workload", owner_title(&lease->owner).text);
	json_add_text(row, "interface", lease->settings.name);
	json_add_text(row, "driver", lease->hardware.driver);
	json_add_text(row, "pool", lease->pool);
	json_add_text(row, "policy", lease->policy);
	json_add_bool(row, "attached", lease->phase == LEASE_ATTACHED);
	addressing_to_json(&lease->assigned, row);
	return 0;
}

/* It has the runs before this one too, and how they ended. Another directory is not the unit's. */
static void add_journal(struct json *report, const char *runtime_dir)
{
	char *const words[] = { "journalctl",  "--quiet",
				"--no-pager",  "--unit=vfplug.service",
				"--lines=500", "--output=short-iso",
				NULL };
	CLEANUP(buffer_clear) struct buffer lines = { 0 };

	if (text_equal(runtime_dir, VFPLUG_RUNTIME_DIR) && probe_run(words, &lines))
		add_lines(report, "journal", buffer_text(&lines));
}

static void add_own_part(struct json *report, const struct json *daemon)
{
	struct json *loaded = json_add_object(report, "config_loaded");

	json_add_shared(loaded, "files", json_get(daemon, "files"));
	json_add_shared(loaded, "config", json_get(daemon, "config"));
	json_add_shared(report, "log_level", json_get(daemon, "log_level"));
	add_lines(report, "log", json_get_text(daemon, "log") ?: "");
}

static void gather(struct json *report, const struct ctl_arguments *given)
{
	CLEANUP(ctl_result_clear) struct ctl_result status = { 0 };
	CLEANUP(ctl_result_clear) struct ctl_result daemon = { 0 };
	CLEANUP(ctl_result_clear) struct ctl_result doctor = { 0 };
	struct ctl_arguments arguments = *given;
	const char *main_file;
	struct error error;

	if (ctl_command_ask(given->runtime_dir, "status", &status, &error) < 0) {
		add_failure(report, "status", &error);
		lease_file_load(given->runtime_dir, NULL, add_lease,
				json_add_array(report, "leases"), NULL);
	} else {
		json_add_shared(report, "status", status.value);
	}
	if (status.value && ctl_command_ask(given->runtime_dir, "report", &daemon, &error) == 0)
		add_own_part(report, daemon.value);
	else
		add_failure(report, "config_loaded", &error);
	add_versions(report, daemon.value);

	main_file = json_text(json_at(json_get(daemon.value, "files"), 0));
	if (!arguments.config && main_file && main_file[0] == '/')
		arguments.config = main_file;
	if (!daemon.value || json_get(json_get(status.value, "config"), "files_changed"))
		add_config_on_disk(report, &arguments, status.value);
	if (ctl_doctor.run(&arguments, &doctor, &error) < 0)
		add_failure(report, "doctor", &error);
	else
		json_add_shared(report, "doctor", doctor.value);
	add_journal(report, given->runtime_dir);
}

static int write_report(FILE *stream, const struct ctl_arguments *arguments, const char *time_text)
{
	CLEANUP(json_free) struct json *report = json_new_object();
	CLEANUP(json_free) struct json *redacted = json_new_array();
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	json_add_text(report, "time", time_text);
	gather(report, arguments);
	redact_add(redacted, NULL, report);
	if (!json_is_complete(report) || !json_is_complete(redacted))
		return -ENOMEM;
	ctl_render_json(&text, json_at(redacted, 0), true);
	if (text.failed)
		return -ENOMEM;
	return fputs(text.data, stream) < 0 || fflush(stream) != 0 ? -errno : 0;
}

static int write_file(const char *path, const struct ctl_arguments *arguments,
		      const char *time_text, struct error *error)
{
	/* O_EXCL follows no link either. */
	const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	FILE *stream;
	int r;

	if (fd < 0 && errno == EEXIST)
		return error_set(error, -EEXIST, "%s exists; remove it, or name another file",
				 path);
	if (fd < 0)
		return error_errno(error, -errno, "cannot create %s", path);
	stream = fdopen(fd, "w");
	r = stream ? write_report(stream, arguments, time_text) : -errno;
	if ((stream ? fclose(stream) : close(fd)) != 0 && r == 0)
		r = -errno;
	if (r == 0)
		return 0;
	file_remove(path);
	return error_errno(error, r, "cannot write %s", path);
}

static int run_report(const struct ctl_arguments *arguments, struct ctl_result *result,
		      struct error *error)
{
	const time_t now = time(NULL);
	char time_text[32] = "", name[64];
	const char *path = arguments->files.count ? arguments->files.items[0] : name;
	struct tm utc;
	int r;

	if (gmtime_r(&now, &utc))
		strftime(time_text, sizeof(time_text), "%Y%m%dT%H%M%SZ", &utc);
	TEXT_FORMAT(name, "vfplug-report-%s.json", time_text);
	if (text_equal(path, "-")) {
		r = write_report(stdout, arguments, time_text);
		return r < 0 ? error_errno(error, r, "cannot write to stdout") : 0;
	}
	r = write_file(path, arguments, time_text, error);
	if (r < 0)
		return r;
	result->value = result->owner = json_new_object();
	json_add_text(result->owner, "file", path);
	return json_is_complete(result->owner) ? 0 : error_no_memory(error);
}

static int validate_report(const struct ctl_arguments *arguments, struct error *error)
{
	if (arguments->files.count > 1)
		return error_set(error, -EINVAL, "unexpected argument '%s'",
				 arguments->files.items[1]);
	return 0;
}

static void print_report(const struct ctl_arguments *arguments, const struct json *result,
			 struct buffer *output)
{
	(void)arguments;
	ctl_render_line(output, "Wrote ", json_get_text(result, "file"),
			". It has names and addresses, so read it before you share it.");
}

const struct ctl_command ctl_bug_report = {
	.name = "report",
	.synopsis = "[FILE | -] [--config FILE] [--node NAME]",
	.summary = "Write one file for a bug report, without secrets",
	.options = CTL_OPTION_CONFIG | CTL_OPTION_NODE,
	.takes_files = true,
	.validate = validate_report,
	.run = run_report,
	.print = print_report,
};
