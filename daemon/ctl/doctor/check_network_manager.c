/* SPDX-License-Identifier: Apache-2.0 */
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"
#include "ctl/doctor/doctor.h"
#include "ctl/doctor/probe.h"
#include "ctl/doctor/tally.h"
#include "ctl/stream.h"

#define RULES_FILE "70-vfplug.rules"
#define NMCLI_TIMEOUT_MSEC 20000

/* The first file of the name counts, and an empty one turns the rule off. */
static bool has_udev_rule(void)
{
	static const char *const roots[] = { "/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib" };
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(roots); i++)
		if (file_exists("%s/udev/rules.d/" RULES_FILE, roots[i]))
			return probe_read(&text, "%s/udev/rules.d/" RULES_FILE, roots[i]) &&
			       strstr(buffer_text(&text), "NM_UNMANAGED");
	return false;
}

static int start_nmcli(int output_fd, pid_t *ret)
{
	static char *const words[] = { "nmcli",	       "--terse", "--fields",
				       "DEVICE,STATE", "device",  NULL };
	static char *const environment[] = { "LC_ALL=C", NULL };
	posix_spawn_file_actions_t actions;
	int r = posix_spawn_file_actions_init(&actions);

	if (r != 0)
		return -r;
	r = posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
	if (r == 0)
		r = posix_spawnp(ret, words[0], &actions, NULL, words, environment);
	posix_spawn_file_actions_destroy(&actions);
	return -r;
}

/* Lines of "NAME:STATE", each after a newline. */
static bool read_states(struct buffer *states)
{
	const uint64_t deadline_msec = stream_now_msec() + NMCLI_TIMEOUT_MSEC;
	CLEANUP(fd_close) int reader = -1;
	int ends[2], status = -1, r;
	char chunk[4096];
	ssize_t length;
	pid_t pid = 0;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return false;
	reader = ends[0];
	r = start_nmcli(ends[1], &pid);
	close(ends[1]);
	if (r < 0)
		return false;
	buffer_add_text(states, "\n");
	while ((length = stream_read(reader, chunk, sizeof(chunk), deadline_msec)) > 0)
		buffer_add(states, chunk, (size_t)length);
	if (length < 0)
		kill(pid, SIGKILL);
	waitpid(pid, &status, 0);
	return status == 0 && !states->failed;
}

static bool is_managed(const char *states, const char *name)
{
	char start[LINK_NAME_SIZE + 2];
	const char *line;

	TEXT_FORMAT(start, "\n%s:", name);
	line = strstr(states, start);
	return line && !text_after(line + strlen(start), "unmanaged");
}

bool check_network_manager(struct doctor *doctor)
{
	CLEANUP(buffer_clear) struct buffer states = { 0 };
	struct tally managed = { 0 };
	bool has_vfs = false;

	if (!probe_is_running("NetworkManager"))
		return false;
	if (!read_states(&states)) {
		doctor_find(doctor, SEVERITY_WARNING,
			    "NetworkManager runs, and nmcli does not say which links it manages");
		doctor_advise(
			doctor,
			"see that `nmcli device` works, and shows the pools' links as unmanaged");
	}
	for (size_t i = 0; i < doctor->member_count; i++) {
		const struct pooled *member = &doctor->members[i];

		has_vfs |= member->pool->mode == POOL_SRIOV;
		if (member->pool->mode != POOL_SHARED && !member->planned &&
		    member->facts.ifindex > 0 &&
		    is_managed(buffer_text(&states), member->facts.hardware.name))
			tally_add(&managed, member->facts.hardware.name);
	}
	if (has_vfs && !has_udev_rule()) {
		doctor_find(
			doctor, SEVERITY_WARNING,
			"udev has no " RULES_FILE
			", so NetworkManager may run DHCP on each VF that is made or comes back");
		doctor_advise(
			doctor,
			"install vfplug, which has that file, or remove an empty one from /etc/udev/rules.d; then run `udevadm control --reload`");
	}
	if (managed.count > 0) {
		doctor_find(doctor, SEVERITY_WARNING,
			    "NetworkManager manages %s, and may add addresses and routes there",
			    managed.text);
		doctor_advise(
			doctor,
			"run `nmcli device set %s managed no` for each, and list them as `unmanaged-devices` under `[keyfile]` in /etc/NetworkManager/conf.d",
			managed.first);
	}
	return true;
}
