/* SPDX-License-Identifier: Apache-2.0 */
#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/log.h"
#include "core/transfer/faults.h"
#include "daemon.h"

#include "vfplug.h"

static const char usage[] =
	"Usage: vfplugd [OPTION]...\n"
	"Give pods and containers the network devices that their labels ask for.\n"
	"\n"
	"  --config FILE       the configuration (" VFPLUG_CONFIG_FILE ")\n"
	"  --runtime-dir DIR   sockets and leases (" VFPLUG_RUNTIME_DIR ")\n"
	"  --state-dir DIR     what must outlive a reboot (" VFPLUG_STATE_DIR ")\n"
	"  --bpf-dir DIR       pinned counters (" VFPLUG_BPF_DIR ")\n"
	"  --debug             log more\n"
	"  -h, --help          show this help\n"
	"  --version           show the version\n"
	"\n"
	"It stays in the foreground. SIGHUP reloads the configuration.\n";

static int print(const char *text)
{
	return fputs(text, stdout) < 0 || fflush(stdout) != 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int wrong_usage(void)
{
	fputs("Try 'vfplugd --help'.\n", stderr);
	return VFPLUG_EXIT_USAGE;
}

/* Returns the exit status, or -1 to go on. */
static int parse_arguments(int argc, char **argv, struct daemon_options *options, bool *debug)
{
	static const struct option known[] = {
		{ "config", required_argument, NULL, 'c' },
		{ "runtime-dir", required_argument, NULL, 'r' },
		{ "state-dir", required_argument, NULL, 's' },
		{ "bpf-dir", required_argument, NULL, 'b' },
		{ "debug", no_argument, NULL, 'd' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'v' },
		{ 0 },
	};

	for (int letter; (letter = getopt_long(argc, argv, "h", known, NULL)) >= 0;) {
		if (letter == 'c')
			options->config_file = optarg;
		else if (letter == 'r')
			options->paths.runtime_dir = optarg;
		else if (letter == 's')
			options->paths.state_dir = optarg;
		else if (letter == 'b')
			options->paths.bpf_dir = optarg;
		else if (letter == 'd')
			*debug = true;
		else if (letter == 'h')
			return print(usage);
		else if (letter == 'v')
			return print("vfplugd " VFPLUG_VERSION "\n");
		else
			return wrong_usage();
	}
	if (optind == argc)
		return -1;
	log_error("unexpected argument '%s'", argv[optind]);
	return wrong_usage();
}

static void prepare_process(void)
{
	struct rlimit files;

	signal(SIGPIPE, SIG_IGN);
	/* An inherited SIG_IGN would reap the IPAM plugins before their status is read. */
	signal(SIGCHLD, SIG_DFL);
	/* Short-lived threads would each leave an arena behind. */
	mallopt(M_ARENA_MAX, 1);
	/* Each workload takes a few descriptors. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

int main(int argc, char **argv)
{
	struct daemon_options options = {
		.config_file = VFPLUG_CONFIG_FILE,
		.paths = { VFPLUG_RUNTIME_DIR, VFPLUG_STATE_DIR, VFPLUG_BPF_DIR },
	};
	bool debug = false, busy = false;
	int status = parse_arguments(argc, argv, &options, &debug);
	struct error error;

	if (status >= 0)
		return status;
	if (fault_points_print())
		return EXIT_SUCCESS;
	log_open(debug);
	prepare_process();
	status = daemon_run(&options, &busy, &error) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
	if (status != EXIT_SUCCESS)
		log_error("%s", error.message);
	if (busy) {
		log_warning("stopping with work unfinished; the next start takes it up");
		_exit(status);
	}
	return status;
}
