/* SPDX-License-Identifier: Apache-2.0 */
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "bytes.h"
#include "cause.h"
#include "ctl/stream.h"
#include "invocation.h"
#include "oci.h"
#include "stage.h"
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

static int read_input(struct bytes *input, const char *noun, unsigned max, struct cause *cause)
{
	const int r = bytes_read_all(input, STDIN_FILENO, max,
				     stream_now_msec() + STDIN_TIMEOUT_SEC * 1000);

	if (r == -EFBIG)
		return cause_set(cause, r, "the %s on stdin is over the limit of %u MiB", noun,
				 max / MIB);
	if (r == -ETIMEDOUT)
		return cause_set(cause, r, "the %s on stdin did not end within %d seconds", noun,
				 STDIN_TIMEOUT_SEC);
	if (r < 0)
		return cause_set(cause, r, "cannot read the %s on stdin: %s", noun, strerror(-r));
	return 0;
}

static int read_state(struct bytes *input, struct oci_state *ret, struct cause *cause)
{
	const int r = read_input(input, "state", VFPLUG_MESSAGE_MAX, cause);

	return r < 0 ? r : oci_state_parse(bytes_text(input), input->length, ret, cause);
}

static int run(const struct invocation *invocation)
{
	CLEANUP(bytes_clear) struct bytes input = { 0 };
	struct oci_state state;
	struct cause cause;
	/* Read even when rootless: a runtime may take a closed pipe for a failure. */
	const int r = read_state(&input, &state, &cause);

	if (is_rootless())
		return EXIT_SUCCESS;
	if (r < 0) {
		cause_print(invocation->stage != INVOCATION_POSTSTOP, "%s", cause.text);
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
	cause_report("cannot write to stdout: %s", strerror(errno));
	return EXIT_FAILURE;
}

static int run_precreate(const struct invocation *invocation)
{
	CLEANUP(bytes_clear) struct bytes input = { 0 };
	CLEANUP(bytes_clear) struct bytes edited = { 0 };
	char directory[PATH_MAX];
	struct oci_state spec;
	struct cause cause;

	if (!getcwd(directory, sizeof(directory)))
		directory[0] = '\0';
	if (read_input(&input, "spec", SPEC_SIZE_MAX, &cause) < 0 ||
	    oci_spec_parse(bytes_text(&input), input.length, directory, &spec, &cause) < 0) {
		cause_refuse("%s", cause.text);
		return EXIT_FAILURE;
	}
	if (!is_rootless() && !stage_precreate(invocation, &spec, &edited))
		return EXIT_FAILURE;
	return print(bytes_text(edited.length > 0 ? &edited : &input));
}

int main(int argc, char *argv[])
{
	struct invocation invocation;
	struct cause cause;

	/* A closed stderr must not kill the hook, and an inherited SIG_IGN would hide podman's
	 * exit. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	if (invocation_parse(argc, (const char *const *)argv, &invocation, &cause) < 0) {
		cause_report("%s; see vfplug-hook --help", cause.text);
		return VFPLUG_EXIT_USAGE;
	}
	if (invocation.help)
		return print(invocation_help());
	if (invocation.version)
		return print("vfplug-hook " VFPLUG_VERSION "\n");
	return invocation.stage == INVOCATION_PRECREATE ? run_precreate(&invocation)
							: run(&invocation);
}
