/* SPDX-License-Identifier: Apache-2.0 */
/* The command: its options, the pools in turn, and the result. */
#include <libgen.h>
#include <linux/netlink.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "config/suggestion.h"
#include "ctl/command.h"
#include "ctl/render.h"
#include "ctl/selftest/pool.h"
#include "ctl/selftest/recording.h"
#include "kernel/netlink/netlink.h"
#include "kernel/ns/netns.h"

#define ROUNDS_DEFAULT 20
#define ROUNDS_MAX 10000
/* After that, no round begins unless --rounds asked for it. The pools share it. */
#define BUDGET_USEC (50 * USEC_PER_SEC)
/* A driver that resets a VF in the background may still change it after the release. */
#define AFTERMATH_USEC (2 * USEC_PER_SEC)

static volatile sig_atomic_t interrupted;

static void note_signal(int number)
{
	(void)number;
	interrupted = 1;
}

/* The first signal lets the round end. After a second, the daemon releases the devices alone. */
static void catch_signals(void)
{
	const struct sigaction action = { .sa_handler = note_signal,
					  .sa_flags = SA_RESETHAND | SA_RESTART };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

static int read_rounds(const struct ctl_arguments *arguments, uint64_t *ret, struct error *error)
{
	*ret = ROUNDS_DEFAULT;
	if (arguments->rounds && text_to_u64(arguments->rounds, 10, ROUNDS_MAX, ret) < 0)
		return error_set(error, -EINVAL,
				 "--rounds takes a whole number from 0 to %d, not '%s'", ROUNDS_MAX,
				 arguments->rounds);
	return 0;
}

static bool reports_to_stdout(const struct ctl_arguments *arguments)
{
	return arguments->report && text_equal(arguments->report, "-");
}

static int validate(const struct ctl_arguments *arguments, struct error *error)
{
	uint64_t rounds;

	if (arguments->json && reports_to_stdout(arguments))
		return error_set(error, -EINVAL, "--json and --report - both need stdout");
	return read_rounds(arguments, &rounds, error);
}

/* Before the test and not after it. */
static int check_report_file(const char *path, struct error *error)
{
	CLEANUP(pointer_free) char *copy = strdup(path);
	struct stat status;

	if (!copy)
		return error_no_memory(error);
	if (lstat(path, &status) == 0)
		return error_set(error, -EEXIST, "%s exists; remove it, or name another file",
				 path);
	if (errno != ENOENT || access(dirname(copy), W_OK) < 0)
		return error_errno(error, -errno, "cannot create %s", path);
	return 0;
}

static int list_pools(const struct json *status, const char *only, struct strv *names,
		      struct error *error)
{
	const struct json *pools = json_get(status, "pools");
	struct suggestion suggestion = { .typed = only ?: "" };

	for (size_t i = 0; i < json_length(pools); i++) {
		const char *name = json_get_text(json_at(pools, i), "name") ?: "";

		suggestion_consider(&suggestion, name);
		if ((!only || text_equal(name, only)) && strv_add(names, name) < 0)
			return error_no_memory(error);
	}
	if (names->count > 0)
		return 0;
	return only ? error_set(error, -ENOENT, "there is no pool '%s'%s", only,
				suggestion_text(&suggestion).text)
		    : error_set(error, -ENOENT, "the configuration has no pools");
}

static int set_up(struct bench *bench, struct error *error)
{
	CLEANUP(ctl_result_clear) struct ctl_result answer = { 0 };
	uint64_t theirs = 0, ours = 0;
	int r = bench_list(bench, &answer, error);

	if (r < 0)
		return r;
	json_get_u64(answer.value, "netns_inode", &theirs);
	if (netns_inode("/proc/self/ns/net", &ours) < 0 || ours != theirs)
		return error_set(error, -EXDEV,
				 "selftest must run in the daemon's network namespace, the host's");
	for (size_t i = 0; r == 0 && i < SIDES; i++)
		r = scratch_open(&bench->scratches[i], (char)('a' + i), error);
	if (r < 0)
		return r;
	r = netlink_open(-1, NETLINK_ROUTE, &bench->host);
	return r < 0 ? error_errno(error, r, "cannot open a netlink socket") : 0;
}

static void compare_again(struct bench *bench, const char *pool)
{
	struct outcome all = { 0 };
	size_t passed = 0;

	checks_begin(&bench->checks, pool, "2 s after the last release");
	for (size_t i = 0; i < bench->device_count; i++) {
		struct tested_device *device = bench->devices[i];
		struct outcome outcome = { 0 };

		if (!device->was_attached || !device->has_baseline ||
		    !text_equal(device->pool, pool))
			continue;
		outcome.result = bench_compare(bench, device, &outcome.error);
		passed += outcome.result == 0;
		if (outcome.result != 0)
			checks_add(&bench->checks, "baseline", device->id, NULL, &outcome);
	}
	error_write(&all.error, 0, "%zu of its devices", passed);
	if (passed > 0)
		checks_add(&bench->checks, "baseline", NULL, NULL, &all);
}

static void test_pools(struct bench *bench, const struct ctl_arguments *arguments,
		       const struct strv *pools)
{
	const uint64_t begun_usec = clock_now_usec();
	struct outcome daemon = { 0 };
	uint64_t rounds;

	read_rounds(arguments, &rounds, NULL);
	for (size_t i = 0; daemon.result == 0 && !interrupted && i < pools->count; i++) {
		const struct pool_test test = {
			.name = pools->items[i],
			.rounds = (unsigned)rounds,
			.rounds_until_usec =
				arguments->rounds
					? UINT64_MAX
					: begun_usec + BUDGET_USEC * (i + 1) / pools->count,
			.interrupted = &interrupted,
		};

		daemon.result = pool_test_run(bench, &test, &daemon.error);
	}
	if (daemon.result < 0) {
		checks_begin(
			&bench->checks, NULL,
			"The test ends here. The daemon releases its devices, now or at its next start.");
		checks_add(&bench->checks, "daemon", NULL, NULL, &daemon);
		return;
	}
	if (rounds == 0)
		return;
	while (!interrupted && clock_pause_before(bench->released_usec + AFTERMATH_USEC))
		continue;
	for (size_t i = 0; !interrupted && i < pools->count; i++)
		compare_again(bench, pools->items[i]);
}

static int write_report(struct bench *bench, const struct ctl_arguments *arguments,
			struct error *error)
{
	CLEANUP(ctl_result_clear) struct ctl_result status = { 0 };
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	int r;

	ctl_command_ask(bench->runtime_dir, "status", &status, error);
	recording_learn_names(bench->recording, bench->host, status.value);
	r = recording_format(bench->recording, bench->checks.rows, &text);
	if (r == 0 && reports_to_stdout(arguments))
		r = fputs(text.data, stdout) < 0 ? -errno : 0;
	else if (r == 0)
		r = file_replace(arguments->report, text.data, 0600, false);
	return r < 0 ? error_errno(error, r, "cannot write the report to %s", arguments->report)
		     : 0;
}

static void conclude(const struct bench *bench, struct ctl_result *result)
{
	const struct checks *checks = &bench->checks;
	size_t tested = 0;

	for (size_t i = 0; i < bench->device_count; i++)
		tested += bench->devices[i]->was_attached;
	result->unwell = checks->failed > 0 || tested == 0 || interrupted;
	json_add_bool(result->owner, "ok", !result->unwell);
	json_add_flag(result->owner, "interrupted", interrupted);
	json_add_u64(result->owner, "devices", tested);
	json_add_u64(result->owner, "passed", checks->passed);
	json_add_u64(result->owner, "failed", checks->failed);
	json_add_u64(result->owner, "skipped", checks->skipped);
}

static int run(const struct ctl_arguments *arguments, struct ctl_result *result,
	       struct error *error)
{
	CLEANUP(recording_clear) struct recording recording = { 0 };
	CLEANUP(ctl_result_clear) struct ctl_result status = { 0 };
	CLEANUP(strv_clear) struct strv pools = { 0 };
	CLEANUP(bench_clear)
	struct bench bench = { .runtime_dir = arguments->runtime_dir,
			       .scratches = { SCRATCH_NONE, SCRATCH_NONE },
			       .checks.live = !arguments->json && !reports_to_stdout(arguments),
			       .recording = arguments->report ? &recording : NULL };
	int r = ctl_command_ask(arguments->runtime_dir, "status", &status, error);

	if (r == 0)
		r = list_pools(status.value, arguments->pool, &pools, error);
	if (r == 0 && arguments->report && !reports_to_stdout(arguments))
		r = check_report_file(arguments->report, error);
	if (r == 0)
		r = set_up(&bench, error);
	if (r < 0)
		return r;
	result->owner = json_new_object();
	bench.checks.rows = json_add_array(result->owner, "checks");
	if (!bench.checks.rows || recording_init(&recording) < 0)
		return error_no_memory(error);
	if (bench.recording)
		recording_learn_names(&recording, bench.host, status.value);

	catch_signals();
	test_pools(&bench, arguments, &pools);
	conclude(&bench, result);
	r = bench.recording ? write_report(&bench, arguments, error) : 0;
	if (reports_to_stdout(arguments))
		return r;
	result->unwell |= r < 0;
	result->value = result->owner;
	if ((r < 0 && strv_add(&result->warnings, error->message) < 0) ||
	    !json_is_complete(result->owner))
		return error_no_memory(error);
	return 0;
}

static void print(const struct ctl_arguments *arguments, const struct json *result,
		  struct buffer *output)
{
	uint32_t passed = 0, failed = 0, skipped = 0, devices = 0;

	(void)arguments;
	json_get_u32(result, "passed", &passed);
	json_get_u32(result, "failed", &failed);
	json_get_u32(result, "skipped", &skipped);
	json_get_u32(result, "devices", &devices);
	buffer_printf(output, "%s%u passed, %u failed, %u skipped.%s\n",
		      json_get(result, "interrupted") ? "Interrupted: " : "", passed, failed,
		      skipped,
		      devices == 0 ? " No device was attached, so nothing is proved." : "");
}

const struct ctl_command ctl_selftest = {
	.name = "selftest",
	.synopsis = "[--pool NAME] [--rounds N] [--report FILE]",
	.summary = "Attach, use and release free devices, to prove this node",
	.options = CTL_OPTION_SELFTEST,
	.validate = validate,
	.run = run,
	.print = print,
};
