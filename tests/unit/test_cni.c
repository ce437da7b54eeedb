/* SPDX-License-Identifier: Apache-2.0 */
#include "store/ipam_record.h"
#include "unit.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/strv.h"
#include "base/text.h"
#include "ipam/cni.h"
#include "model/settings.h"

#define REAL_PLUGINS "/usr/lib/cni"
#define PRINT_RESULT "echo '{\"ips\": [{\"address\": \"192.0.2.5/24\"}]}'"
#define PLUGIN_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

struct fixture {
	char folder[64];
	char ipam[512];
	struct strv path;
	struct ipam_record record;
	struct cni_call call;
	struct addressing result;
	struct buffer file;
	struct error error;
};

static int set_up(void **state)
{
	struct fixture *f = calloc(1, sizeof(*f));

	assert_non_null(f);
	TEXT_COPY(f->folder, "/tmp/vfplug-cni-XXXXXX");
	assert_non_null(mkdtemp(f->folder));
	assert_int_equal(strv_add(&f->path, f->folder), 0);
	assert_int_equal(strv_add(&f->path, REAL_PLUGINS), 0);
	f->record = (struct ipam_record){
		.ipam = "{\"type\": \"script\"}",
		.network = "rails",
		.container_id = "c1",
		.interface = "net1",
		.namespace = "ml",
		.name = "trainer",
	};
	f->call = (struct cni_call){
		.record = &f->record,
		.path = &f->path,
		.runtime_dir = f->folder,
		.netns_path = "/nonexistent",
		.timeout_usec = 30 * USEC_PER_SEC,
	};
	*state = f;
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	shell("rm -r %s", f->folder);
	strv_clear(&f->path);
	addressing_clear(&f->result);
	buffer_clear(&f->file);
	free(f);
	return 0;
}

static int add(struct fixture *f)
{
	addressing_clear(&f->result);
	return cni_add(&f->call, &f->result, &f->error);
}

static void write_plugin(const struct fixture *f, const char *interpreter, const char *body)
{
	char path[128], text[1024];

	TEXT_FORMAT(path, "%s/script", f->folder);
	TEXT_FORMAT(text, "#!%s\ncd %s\n%s\n", interpreter, f->folder, body);
	assert_int_equal(file_replace(path, text, 0700, false), 0);
}

static int add_with(struct fixture *f, const char *script)
{
	write_plugin(f, "/bin/bash", script);
	return add(f);
}

static const char *written(struct fixture *f, const char *name)
{
	char path[128];

	TEXT_FORMAT(path, "%s/%s", f->folder, name);
	buffer_clear(&f->file);
	assert_int_equal(file_read(path, 65536, &f->file), 0);
	return buffer_text(&f->file);
}

static void assert_ends(const struct fixture *f)
{
	shell("p=$(cat %s/pid) && for i in $(seq 200); do grep -qs '^State:.[^Z]' /proc/$p/status || exit 0; sleep 0.05; done; exit 1",
	      f->folder);
}

static void need_real_plugins(void)
{
	if (!file_exists(REAL_PLUGINS "/host-local")) {
		print_message("containernetworking-plugins is not installed\n");
		skip();
	}
}

static void use_host_local(struct fixture *f, const char *ranges)
{
	need_real_plugins();
	TEXT_FORMAT(
		f->ipam,
		"{\"type\": \"host-local\", \"dataDir\": \"%s\", \"ranges\": [%s], \"routes\": [{\"dst\": \"10.0.0.0/8\"}]}",
		f->folder, ranges);
	f->record.ipam = f->ipam;
}

static void test_host_local_leases_until_del(void **state)
{
	struct fixture *f = *state;

	use_host_local(f, "[{\"subnet\": \"192.0.2.0/30\"}]");
	assert_int_equal(add(f), 0);
	assert_string_equal(prefix_text(&f->result.addresses[0].prefix).text, "192.0.2.2/30");
	assert_string_equal(ip_text(&f->result.addresses[0].gateway).text, "192.0.2.1");
	assert_string_equal(prefix_text(&f->result.routes[0].to).text, "10.0.0.0/8");
	assert_contains(written(f, "rails/192.0.2.2"), "c1");

	TEXT_COPY(f->record.container_id, "c2");
	assert_int_equal(add(f), -EREMOTEIO);
	assert_contains(f->error.message, "host-local failed: failed to allocate");

	TEXT_COPY(f->record.container_id, "c1");
	f->call.netns_path = "";
	assert_int_equal(cni_del(&f->call, &f->error), 0);
	assert_int_equal(cni_del(&f->call, &f->error), 0);
	assert_false(file_exists("%s/rails/192.0.2.2", f->folder));
}

static void test_host_local_gives_ipv6_and_both(void **state)
{
	struct fixture *f = *state;

	use_host_local(f, "[{\"subnet\": \"2001:db8::/64\"}]");
	assert_int_equal(add(f), 0);
	assert_string_equal(prefix_text(&f->result.addresses[0].prefix).text, "2001:db8::2/64");

	use_host_local(f, "[{\"subnet\": \"2001:db8::/64\"}], [{\"subnet\": \"192.0.2.0/24\"}]");
	TEXT_COPY(f->record.interface, "net2");
	assert_int_equal(add(f), 0);
	assert_int_equal(f->result.address_count, 2);
	assert_string_equal(prefix_text(&f->result.addresses[0].prefix).text, "2001:db8::3/64");
	assert_string_equal(prefix_text(&f->result.addresses[1].prefix).text, "192.0.2.2/24");
}

static void test_static_gives_what_it_is_told(void **state)
{
	struct fixture *f = *state;

	need_real_plugins();
	f->record.ipam = "{\"type\": \"static\", \"addresses\": [{\"address\": \"192.0.2.5/24\"},"
			 "{\"address\": \"2001:db8::5/64\", \"gateway\": \"2001:db8::1\"}],"
			 "\"routes\": [{\"dst\": \"::/0\", \"gw\": \"2001:db8::9\"}]}";
	assert_int_equal(add(f), 0);
	assert_int_equal(f->result.addresses[0].gateway.family, 0);
	assert_string_equal(ip_text(&f->result.addresses[1].gateway).text, "2001:db8::1");
	assert_string_equal(ip_text(&f->result.routes[0].via).text, "2001:db8::9");
	f->record.ipam = "{\"type\": \"static\"}";
	assert_int_equal(add(f), -EBADMSG);
	assert_contains(f->error.message, "static: it has no address");
}

static void test_the_plugin_is_told_the_call_and_nothing_else(void **state)
{
	struct fixture *f = *state;

	setenv("DAEMON_ONLY", "1", 1);
	f->record.name = "a;IP=192.0.2.9";
	assert_int_equal(add_with(f, "env >env; cat >input;" PRINT_RESULT), 0);
	assert_string_equal(
		written(f, "input"),
		"{\"cniVersion\":\"1.0.0\",\"name\":\"rails\",\"ipam\":{\"type\":\"script\"}}");
	assert_contains(
		written(f, "env"),
		"CNI_ARGS=IgnoreUnknown=1;K8S_POD_NAMESPACE=ml;K8S_POD_NAME=a_IP_192.0.2.9\n");
	assert_contains(written(f, "env"), ":" REAL_PLUGINS "\n");
	assert_null(strstr(written(f, "env"), "DAEMON_ONLY"));
}

static void test_a_pods_uid_is_passed_to_add_and_del(void **state)
{
	struct fixture *f = *state;

	f->record.pod_uid = "0b5e";
	assert_int_equal(add_with(f, "echo \"$CNI_ARGS\" >$CNI_COMMAND;" PRINT_RESULT), 0);
	assert_int_equal(cni_del(&f->call, &f->error), 0);
	assert_contains(written(f, "ADD"), ";K8S_POD_UID=0b5e\n");
	assert_contains(written(f, "DEL"), ";K8S_POD_UID=0b5e\n");
}

/* Speaks the versions in the file "versions", and logs its calls. */
#define VERSIONED                                                                                  \
	"v=$(cut -d'\"' -f4); echo -n \"$CNI_COMMAND $v,\" >>calls;"                               \
	"[ $CNI_COMMAND = VERSION ] && exec echo \"{\\\"supportedVersions\\\": [$(<versions)]}\";" \
	"grep -qF $v versions || { echo '{\"code\": 1, \"msg\": \"no\"}'; exit 1; };" PRINT_RESULT

static void speak(const struct fixture *f, const char *versions)
{
	shell("cd %s && echo '%s' >versions && : >calls", f->folder, versions);
}

static void test_the_version_is_asked_for_once_and_again_when_the_plugin_changes(void **state)
{
	struct fixture *f = *state;

	speak(f, "\"0.3.1\", \"0.4.0\"");
	assert_int_equal(add_with(f, VERSIONED), 0);
	assert_int_equal(cni_del(&f->call, &f->error), 0);
	assert_int_equal(add(f), 0);
	assert_string_equal(written(f, "calls"), "VERSION 1.0.0,ADD 0.4.0,DEL 0.4.0,ADD 0.4.0,");

	speak(f, "\"0.4.0\", \"1.1.0\", \"9.0.0\"");
	assert_int_equal(add_with(f, VERSIONED), 0);
	assert_string_equal(written(f, "calls"), "VERSION 1.0.0,ADD 1.1.0,");

	speak(f, "\"0.3.1\"");
	assert_int_equal(add(f), 0);
	assert_string_equal(written(f, "calls"), "ADD 1.1.0,VERSION 1.0.0,ADD 0.3.1,");

	speak(f, "\"0.2.0\"");
	assert_int_equal(add(f), -ENOEXEC);
	assert_contains(f->error.message, "script speaks no version of CNI from 0.3.0 to 1.1.0");
}

static void test_a_bad_route_field_is_named(void **state)
{
	static const char *const cases[][2] = {
		{ "\"table\": -1", "\"table\" is not a whole number" },
		{ "\"advmss\": \"big\"", "\"advmss\": \"big\" is not a whole number" },
		{ "\"table\": 255", "::/0 is in the kernel's local table" },
		{ "\"table\": 1000", "a table that vfplug fills" },
		{ "\"scope\": 255", "an unknown scope" },
		{ "\"scope\": 253, \"gw\": \"fe80::1\"", "has a gateway" },
		{ "\"mtu\": 70000", "an impossible mtu" },
		{ "\"mtu\": 1279", "too small for IPv6" },
		{ "\"advmss\": 65496", "an impossible advmss" },
	};
	struct fixture *f = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char script[256];

		TEXT_FORMAT(
			script,
			"echo '{\"ips\": [{\"address\": \"2001:db8::5/64\"}], \"routes\": [{\"dst\": \"::/0\", %s}]}'",
			cases[i][0]);
		assert_int_equal(add_with(f, script), -EBADMSG);
		assert_contains(f->error.message, cases[i][1]);
	}
}

static void test_the_plugin_inherits_no_signal_state_or_descriptor(void **state)
{
	CLEANUP(fd_close) int leak = fcntl(STDERR_FILENO, F_DUPFD, 77);
	struct fixture *f = *state;
	sigset_t blocked, before;

	assert_int_equal(leak, 77);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGTERM);
	sigprocmask(SIG_BLOCK, &blocked, &before);
	signal(SIGPIPE, SIG_IGN);
	assert_int_equal(add_with(f, "test -e /proc/$$/fd/77 && exit 1;" PRINT_RESULT), 0);
	assert_int_equal(add_with(f, "kill -TERM $$"), -EREMOTEIO);
	assert_contains(f->error.message, "killed by signal 15");
	assert_int_equal(add_with(f, "kill -PIPE $$"), -EREMOTEIO);
	assert_contains(f->error.message, "killed by signal 13");
	signal(SIGPIPE, SIG_DFL);
	sigprocmask(SIG_SETMASK, &before, NULL);
}

static void test_only_a_missing_plugin_is_enoent(void **state)
{
	struct fixture *f = *state;

	assert_int_equal(add(f), -ENOENT);
	assert_contains(f->error.message, "script is not in cniPath");
	write_plugin(f, "/nonexistent", "");
	assert_int_equal(add(f), -ENOEXEC);
	f->record.ipam = "{\"type\": \"./script\"}";
	assert_int_equal(add(f), -ENOENT);
}

static void test_a_failure_quotes_the_plugin(void **state)
{
	struct fixture *f = *state;

	assert_int_equal(add_with(f, "echo '{\"msg\": \"full\", \"details\": \"a\\nb\"}'; exit 1"),
			 -EREMOTEIO);
	assert_string_equal(f->error.message, "the IPAM plugin script failed: full: a\\x0ab");
	assert_int_equal(add_with(f, "echo panic >&2; exit 2"), -EREMOTEIO);
	assert_string_equal(f->error.message,
			    "the IPAM plugin script failed: exit status 2: panic");
	assert_int_equal(cni_del(&f->call, &f->error), -EREMOTEIO);
}

static void test_a_bad_result_is_refused(void **state)
{
	static const char *const results[] = {
		"",
		"garbage",
		"[]",
		"{\"ips\": [7]}",
		"{\"ips\": [{\"address\": \"192.0.2.5\"}]}",
		"{\"ips\": [{\"address\": \"0.0.0.0/0\"}]}",
		"{\"ips\": [{\"address\": \"192.0.2.5/24\", \"gateway\": \"::1\"}]}",
		"{\"ips\": [{\"address\": \"192.0.2.5/24\"}], \"routes\": 1}",
		"{\"ips\": [{\"address\": \"192.0.2.5/24\"}], \"routes\": [{\"gw\": \"192.0.2.1\"}]}",
	};
	struct fixture *f = *state;

	for (size_t i = 0; i < ARRAY_SIZE(results); i++) {
		char script[256];

		TEXT_FORMAT(script, "echo '%s'", results[i]);
		assert_int_equal(add_with(f, script), -EBADMSG);
		assert_contains(f->error.message, "IPAM plugin script");
		assert_null(f->result.addresses);
	}
}

static void test_a_slow_plugin_is_killed_with_its_children(void **state)
{
	struct fixture *f = *state;

	f->call.timeout_usec = 2 * USEC_PER_SEC;
	assert_int_equal(add_with(f, "sleep 100 & echo $! >pid; wait"), -ETIMEDOUT);
	assert_ends(f);
}

static void test_a_grandchild_that_holds_the_pipe_holds_nobody_up(void **state)
{
	assert_int_equal(add_with(*state, "sleep 100 & echo $! >pid;" PRINT_RESULT), 0);
	assert_ends(*state);
}

static void test_floods_are_bounded(void **state)
{
	struct fixture *f = *state;

	assert_int_equal(add_with(f, "yes"), -EFBIG);
	assert_int_equal(add_with(f, "yes | head -c 5000000 >&2;" PRINT_RESULT), 0);
	f->call.timeout_usec = 100 * USEC_PER_MSEC;
	assert_int_equal(add_with(f, "yes >&2"), -ETIMEDOUT);
}

static void test_a_long_input_need_not_be_read(void **state)
{
	struct fixture *f = *state;

	buffer_printf(&f->file, "{\"type\": \"script\", \"pad\": \"%500000s\"}", "");
	f->record.ipam = f->file.data;
	assert_int_equal(add_with(f, PRINT_RESULT), 0);
}

static void test_the_plugin_dies_with_the_daemon(void **state)
{
	struct fixture *f = *state;
	pid_t pid;
	int status;

	write_plugin(f, "/bin/bash", "echo $$ >pid; kill -KILL $PPID; exec sleep 100");
	pid = fork();
	if (pid == 0)
		_exit(-add(f));
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(WIFSIGNALED(status));
	assert_ends(f);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PLUGIN_TEST(test_host_local_leases_until_del),
		PLUGIN_TEST(test_host_local_gives_ipv6_and_both),
		PLUGIN_TEST(test_static_gives_what_it_is_told),
		PLUGIN_TEST(test_the_plugin_is_told_the_call_and_nothing_else),
		PLUGIN_TEST(test_a_pods_uid_is_passed_to_add_and_del),
		PLUGIN_TEST(test_the_version_is_asked_for_once_and_again_when_the_plugin_changes),
		PLUGIN_TEST(test_a_bad_route_field_is_named),
		PLUGIN_TEST(test_the_plugin_inherits_no_signal_state_or_descriptor),
		PLUGIN_TEST(test_only_a_missing_plugin_is_enoent),
		PLUGIN_TEST(test_a_failure_quotes_the_plugin),
		PLUGIN_TEST(test_a_bad_result_is_refused),
		PLUGIN_TEST(test_a_slow_plugin_is_killed_with_its_children),
		PLUGIN_TEST(test_a_grandchild_that_holds_the_pipe_holds_nobody_up),
		PLUGIN_TEST(test_floods_are_bounded),
		PLUGIN_TEST(test_a_long_input_need_not_be_read),
		PLUGIN_TEST(test_the_plugin_dies_with_the_daemon),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
