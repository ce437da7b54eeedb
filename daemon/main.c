/* SPDX-License-Identifier: Apache-2.0 */
#include <getopt.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "attach/faults.h"
#include "base/error.h"
#include "base/log.h"
#include "base/net.h"
#include "base/text.h"
#include "daemon.h"
#include "release_all.h"

#include "vfplug.h"

#define METRICS_PORT "9809"

static const char usage[] =
	"Usage: vfplugd [OPTION]...\n"
	"Give pods and containers the network devices that their labels ask for.\n"
	"\n"
	"  --config FILE       the configuration (" VFPLUG_CONFIG_FILE ")\n"
	"  --runtime-dir DIR   sockets and leases (" VFPLUG_RUNTIME_DIR ")\n"
	"  --state-dir DIR     what must outlive a reboot (" VFPLUG_STATE_DIR ")\n"
	"  --bpf-dir DIR       pinned counters (" VFPLUG_BPF_DIR ")\n"
	"  --release-all       take every device back, undo all, and exit\n"
	"  --debug             log more\n"
	"  -h, --help          show this help\n"
	"  --version           show the version\n"
	"\n"
	"For running in a container:\n"
	"  --watch-config      reload when a configuration file changes\n"
	"  --node-name NAME    what `nodes` is matched against (the host's name)\n"
	"  --hook-path FILE    where the runtime finds vfplug-hook (beside vfplugd)\n"
	"  --metrics-addresses IP[,IP]...\n"
	"                      listen on these in place of metrics.listen\n"
	"  --metrics-port PORT the port for those addresses (" METRICS_PORT ")\n"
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

/* The address and the port come apart, because Kubernetes puts no brackets around IPv6. */
static int add_listeners(const char *addresses, const char *port_text, struct strv *listeners,
			 struct error *error)
{
	CLEANUP(pointer_free) char *copy = strdup(addresses);
	char *rest = copy;
	uint64_t port;

	if (!copy)
		return error_no_memory(error);
	if (text_to_u64(port_text, 10, UINT16_MAX, &port) < 0 || port == 0)
		return error_set(error, -EINVAL, "--metrics-port: '%s' is not from 1 to 65535",
				 port_text);
	for (const char *address; (address = strsep(&rest, ","));) {
		struct net_text listener;
		struct ip ip;

		if (ip_parse(address, &ip) < 0)
			return error_set(error, -EINVAL,
					 "--metrics-addresses: '%s' is not an IP address", address);
		TEXT_FORMAT(listener.text, ip.family == AF_INET6 ? "[%s]:%u" : "%s:%u",
			    ip_text(&ip).text, (unsigned int)port);
		if (!strv_contains(listeners, listener.text) &&
		    strv_add(listeners, listener.text) < 0)
			return error_no_memory(error);
	}
	return 0;
}

static int finish_options(struct daemon_options *options, const char *addresses, const char *port,
			  struct error *error)
{
	const char *hook = options->hook_path;

	if (options->node_name && !options->node_name[0])
		return error_set(error, -EINVAL, "--node-name is empty");
	if (hook && (hook[0] != '/' || strlen(hook) >= PATH_MAX))
		return error_set(error, -EINVAL,
				 "--hook-path must be an absolute path of less than %d bytes",
				 PATH_MAX);
	if (addresses)
		return add_listeners(addresses, port ? port : METRICS_PORT,
				     &options->metrics_listen, error);
	return port ? error_set(error, -EINVAL, "--metrics-port needs --metrics-addresses") : 0;
}

static void options_clear(struct daemon_options *options)
{
	strv_clear(&options->metrics_listen);
}

/* Returns the exit status, or -1 to go on. */
static int parse_arguments(int argc, char **argv, struct daemon_options *options, bool *debug)
{
	static const struct option known[] = {
		{ "config", required_argument, NULL, 'c' },
		{ "runtime-dir", required_argument, NULL, 'r' },
		{ "state-dir", required_argument, NULL, 's' },
		{ "bpf-dir", required_argument, NULL, 'b' },
		{ "watch-config", no_argument, NULL, 'w' },
		{ "node-name", required_argument, NULL, 'n' },
		{ "hook-path", required_argument, NULL, 'k' },
		{ "metrics-addresses", required_argument, NULL, 'a' },
		{ "metrics-port", required_argument, NULL, 'p' },
		{ "release-all", no_argument, NULL, 'R' },
		{ "debug", no_argument, NULL, 'd' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'v' },
		{ 0 },
	};
	const char *addresses = NULL, *port = NULL;
	struct error error;

	for (int letter; (letter = getopt_long(argc, argv, "h", known, NULL)) >= 0;) {
		if (letter == 'c')
			options->config_file = optarg;
		else if (letter == 'r')
			options->paths.runtime_dir = optarg;
		else if (letter == 's')
			options->paths.state_dir = optarg;
		else if (letter == 'b')
			options->paths.bpf_dir = optarg;
		else if (letter == 'w')
			options->watch_config = true;
		else if (letter == 'n')
			options->node_name = optarg;
		else if (letter == 'k')
			options->hook_path = optarg;
		else if (letter == 'a')
			addresses = optarg;
		else if (letter == 'p')
			port = optarg;
		else if (letter == 'R')
			options->release_all = true;
		else if (letter == 'd')
			*debug = true;
		else if (letter == 'h')
			return print(usage);
		else if (letter == 'v')
			return print("vfplugd " VFPLUG_VERSION "\n");
		else
			return wrong_usage();
	}
	if (optind < argc)
		log_error("unexpected argument '%s'", argv[optind]);
	else if (finish_options(options, addresses, port, &error) < 0)
		log_error("%s", error.message);
	else
		return -1;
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
	/* Left to itself, glibc raises this, and then keeps the memory of each large scrape. */
	mallopt(M_MMAP_THRESHOLD, 128 * 1024);
	/* Freed small chunks would be merged all at once, a million after a large config. */
	mallopt(M_MXFAST, 0);
	/* Each workload takes a few descriptors. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

int main(int argc, char **argv)
{
	CLEANUP(options_clear)
	struct daemon_options options = {
		.config_file = VFPLUG_CONFIG_FILE,
		.paths = { VFPLUG_RUNTIME_DIR, VFPLUG_STATE_DIR, VFPLUG_BPF_DIR },
	};
	bool debug = false, busy = false;
	int r, status = parse_arguments(argc, argv, &options, &debug);
	struct error error;

	if (status >= 0)
		return status;
	if (fault_points_print())
		return EXIT_SUCCESS;
	prepare_process();
	r = log_open(debug);
	if (r < 0) {
		error_errno(&error, r, "cannot start the thread that writes the log");
		log_error("%s", error.message);
		return EXIT_FAILURE;
	}
	status = (options.release_all ? release_all_run : daemon_run)(&options, &busy, &error) < 0
			 ? EXIT_FAILURE
			 : EXIT_SUCCESS;
	if (status != EXIT_SUCCESS)
		log_error("%s", error.message);
	if (busy)
		log_warning("stopping with work unfinished; the next start takes it up");
	log_flush();
	if (busy)
		_exit(status);
	return status;
}
