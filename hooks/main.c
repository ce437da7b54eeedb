/* SPDX-License-Identifier: Apache-2.0 */
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/error.h"
#include "stream.h"
#include "invocation.h"
#include "oci.h"
#include "stage.h"
#include "report.h"
#include "vfplug.h"

#define STDIN_TIMEOUT_SEC 5
#define MIB (1024 * 1024)
/* More than the daemon takes, since a container that is none of its business needs its spec back.
 */
#define SPEC_SIZE_MAX (64U * MIB)
/* The kernel gives the first user namespace this fixed number. */
#define INITIAL_USER_NAMESPACE_INODE 0xeffffffdU

static bool is_rootless(void)
{
	struct stat namespace;

	return geteuid() != 0 || (stat("/proc/self/ns/user", &namespace) == 0 &&
				  namespace.st_ino != INITIAL_USER_NAMESPACE_INODE);
}

static int read_input(struct buffer *input, const char *noun, unsigned max, struct error *error)
{
	const int r = stream_read_all(STDIN_FILENO, input, max,
				      stream_now_msec() + STDIN_TIMEOUT_SEC * 1000);

	if (r == -EFBIG)
		return error_set(error, r, "the %s on stdin is over the limit of %u MiB", noun,
				 max / MIB);
	if (r == -ETIMEDOUT)
		return error_set(error, r, "the %s on stdin did not end within %d seconds", noun,
				 STDIN_TIMEOUT_SEC);
	if (r < 0)
		return error_errno(error, r, "cannot read the %s on stdin", noun);
	return 0;
}

static int read_state(struct buffer *input, struct oci_state *ret, struct error *error)
{
	const int r = read_input(input, "state", VFPLUG_MESSAGE_MAX, error);

	return r < 0 ? r : oci_state_parse(buffer_text(input), input->length, ret, error);
}

static int run(const struct invocation *invocation)
{
	CLEANUP(buffer_clear) struct buffer input = { 0 };
	struct oci_state state;
	struct error error;
	/* Read even when rootless: a runtime may take a closed pipe for a failure. */
	const int r = read_state(&input, &state, &error);

	if (is_rootless())
		return EXIT_SUCCESS;
	if (r < 0) {
		report_line(invocation->stage != INVOCATION_POSTSTOP, "%s", error.message);
		return invocation->stage == INVOCATION_POSTSTOP ? EXIT_SUCCESS : EXIT_FAILURE;
	}
	if (invocation->stage == INVOCATION_POSTSTOP ||
	    (invocation->stage == INVOCATION_AUTO && state.stopped)) {
		stage_poststop(invocation, &state);
		return EXIT_SUCCESS;
	}
	return stage_create_runtime(invocation, &state) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int print(const char *text)
{
	if (fputs(text, stdout) >= 0 && fflush(stdout) == 0)
		return EXIT_SUCCESS;
	report("cannot write to stdout: %s", strerror(errno));
	return EXIT_FAILURE;
}

static int run_precreate(const struct invocation *invocation)
{
	CLEANUP(buffer_clear) struct buffer input = { 0 };
	CLEANUP(buffer_clear) struct buffer edited = { 0 };
	char directory[PATH_MAX];
	struct oci_state spec;
	struct error error;

	if (!getcwd(directory, sizeof(directory)))
		directory[0] = '\0';
	if (read_input(&input, "spec", SPEC_SIZE_MAX, &error) < 0 ||
	    oci_spec_parse(buffer_text(&input), input.length, directory, &spec, &error) < 0) {
		report_refusal("%s", error.message);
		return EXIT_FAILURE;
	}
	if (!is_rootless() && !stage_precreate(invocation, &spec, &edited))
		return EXIT_FAILURE;
	return print(buffer_text(edited.length > 0 ? &edited : &input));
}

int main(int argc, char *argv[])
{
	struct invocation invocation;
	struct error error;

	/* A closed stderr must not kill the hook, and an inherited SIG_IGN would hide podman's
	 * exit. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	if (invocation_parse(argc, (const char *const *)argv, &invocation, &error) < 0) {
		report("%s; see vfplug-hook --help", error.message);
		return VFPLUG_EXIT_USAGE;
	}
	if (invocation.help)
		return print(invocation_help());
	if (invocation.version)
		return print("vfplug-hook " VFPLUG_VERSION "\n");
	return invocation.stage == INVOCATION_PRECREATE ? run_precreate(&invocation)
							: run(&invocation);
}
