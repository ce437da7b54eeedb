/* SPDX-License-Identifier: Apache-2.0 */
#include "invocation.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "json_span.h"
#include "vfplug.h"

#define DOCKER_SOCKET "/var/run/docker.sock"
#define LOOKUP_TIMEOUT_SEC "10"
#define LOOKUP_TIMEOUT_MAX_SEC 60
#define STAGES "precreate, createRuntime, poststop or auto"

static const char *const stage_names[] = {
	[INVOCATION_PRECREATE] = "precreate",
	[INVOCATION_CREATE_RUNTIME] = "createRuntime",
	[INVOCATION_POSTSTOP] = "poststop",
	[INVOCATION_AUTO] = "auto",
};

const char *invocation_stage_name(enum invocation_stage stage)
{
	return stage_names[stage];
}

const char *invocation_help(void)
{
	return "Usage: vfplug-hook --engine NAME [OPTION]... STAGE\n"
	       "\n"
	       "The OCI hook of vfplug. It passes the container state on stdin to vfplugd.\n"
	       "STAGE is createRuntime, poststop, or auto to go by the state's status.\n"
	       "With the stage precreate it reads the container's spec, and prints the one to use.\n"
	       "\n"
	       "  --engine NAME             who runs the hook: oci, runc, docker, nri, ...\n"
	       "  --runtime-dir DIR         where the control socket is (" VFPLUG_RUNTIME_DIR ")\n"
	       "  --docker-socket PATH      where to ask Docker for labels (" DOCKER_SOCKET ")\n"
	       "  --podman PATH             the podman to ask for labels\n"
	       "  --lookup-timeout SECONDS  for each question to an engine (" LOOKUP_TIMEOUT_SEC
	       ")\n"
	       "  -h, --help                show this text\n"
	       "  --version                 show the version\n";
}

/* Takes "--name VALUE" or "--name=VALUE" at `index`, and leaves that at its last word. */
static int take_option(int argc, const char *const argv[], int *index,
		       struct invocation *invocation, const char **timeout, struct error *error)
{
	const struct {
		const char *name;
		const char **target;
	} options[] = {
		{ "--engine", &invocation->engine },
		{ "--runtime-dir", &invocation->runtime_dir },
		{ "--docker-socket", &invocation->docker_socket },
		{ "--podman", &invocation->podman },
		{ "--lookup-timeout", timeout },
	};
	const char *word = argv[*index], *value = "";
	const size_t length = strcspn(word, "=");

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		if (strlen(options[i].name) != length || memcmp(word, options[i].name, length) != 0)
			continue;
		if (word[length] == '=')
			value = word + length + 1;
		else if (*index + 1 < argc)
			value = argv[++*index];
		if (!value[0])
			return error_set(error, -EINVAL, "%s needs a value", options[i].name);
		*options[i].target = value;
		return 0;
	}
	return error_set(error, -EINVAL, "unknown option '%s'", word);
}

static int finish(struct invocation *invocation, const char *stage, const char *timeout,
		  struct error *error)
{
	uint64_t seconds;

	if (!invocation->engine)
		return error_set(error, -EINVAL, "--engine is required");
	if (!json_span_to_u64((struct json_span){ timeout, strlen(timeout) }, UINT64_MAX,
			      &seconds) ||
	    seconds == 0 || seconds > LOOKUP_TIMEOUT_MAX_SEC)
		return error_set(error, -EINVAL, "--lookup-timeout takes 1 to %d, not '%s'",
				 LOOKUP_TIMEOUT_MAX_SEC, timeout);
	invocation->lookup_timeout_msec = seconds * 1000;
	if (!stage)
		return error_set(error, -EINVAL, "no stage; give " STAGES);
	for (size_t i = 0; i < ARRAY_SIZE(stage_names); i++)
		if (strcmp(stage, stage_names[i]) == 0) {
			invocation->stage = (enum invocation_stage)i;
			return 0;
		}
	return error_set(error, -EINVAL, "unknown stage '%s'; give " STAGES, stage);
}

int invocation_parse(int argc, const char *const argv[], struct invocation *ret,
		     struct error *error)
{
	struct invocation invocation = { .runtime_dir = VFPLUG_RUNTIME_DIR,
					 .docker_socket = DOCKER_SOCKET };
	const char *stage = NULL, *timeout = LOOKUP_TIMEOUT_SEC;
	int r = 0;

	for (int i = 1; r == 0 && i < argc; i++) {
		if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0)
			invocation.help = true;
		else if (strcmp(argv[i], "--version") == 0)
			invocation.version = true;
		else if (argv[i][0] == '-')
			r = take_option(argc, argv, &i, &invocation, &timeout, error);
		else if (stage)
			r = error_set(error, -EINVAL, "unexpected argument '%s'", argv[i]);
		else
			stage = argv[i];
	}
	if (r == 0 && !invocation.help && !invocation.version)
		r = finish(&invocation, stage, timeout, error);
	if (r == 0)
		*ret = invocation;
	return r;
}
