/* SPDX-License-Identifier: Apache-2.0 */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "base/connection.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "ctl/doctor/doctor.h"
#include "ctl/doctor/probe.h"
#include "vfplug.h"

/* The files as the running daemon and its IPAM plugins see them, in their sandbox or pod. */

/* Opens the daemon's root directory. -1 if none runs, or it may not be looked at. */
static int view_open(const char *runtime_dir)
{
	CLEANUP(fd_close) int fd = -1;
	struct ucred peer = { 0 };
	socklen_t size = sizeof(peer);
	char path[PATH_MAX];

	TEXT_FORMAT(path, "%s/" VFPLUG_CONTROL_SOCKET, runtime_dir);
	fd = connect_unix(path);
	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return -1;
	TEXT_FORMAT(path, "/proc/%d/root", peer.pid);
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* A link such as /var/run must not lead back to our own root. */
static int open_below(int root_fd, const char *path)
{
	const struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };

	return (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
}

/* These are false where that cannot be told, as with a root of -1. */
static bool view_lacks(int root_fd, const char *path)
{
	CLEANUP(fd_close) int fd = open_below(root_fd, path);

	return fd < 0 && (errno == ENOENT || errno == ENOTDIR);
}

/* Of the path or, if it is yet to be made, of the nearest folder above it. */
static bool view_is_read_only(int root_fd, const char *path)
{
	CLEANUP(fd_close) int fd = -1;
	struct statvfs status;
	char nearest[PATH_MAX];

	TEXT_FORMAT(nearest, "./%s", path);
	while (view_lacks(root_fd, nearest) && strchr(nearest, '/'))
		*strrchr(nearest, '/') = '\0';
	fd = open_below(root_fd, nearest);
	return fd >= 0 && fstatvfs(fd, &status) == 0 && (status.f_flag & ST_RDONLY);
}

/* Whether the IPAM plugins are there, and have the files and sockets that they use. */

#define USES "policy %s uses the IPAM plugin %s, "
#define USER(plugin) (plugin)->policy, (plugin)->type

struct plugin {
	struct doctor *doctor;
	int daemon_root;
	struct strv seen; /* each need is reported once */

	const char *policy;
	const struct json *ipam;
	const char *type;
	const char *folder;
};

static void plugin_clear(struct plugin *plugin)
{
	fd_close(&plugin->daemon_root);
	strv_clear(&plugin->seen);
}

static bool is_new(struct plugin *plugin, const char *need)
{
	if (strv_contains(&plugin->seen, need))
		return false;
	if (strv_add(&plugin->seen, need) < 0)
		doctor_no_memory(plugin->doctor);
	return true;
}

static const char *setting(const struct json *object, const char *key, const char *fallback)
{
	return json_get_nonempty(object, key) ?: fallback;
}

static void check_visible(struct plugin *plugin, const char *path)
{
	char copy[PATH_MAX];

	if (!view_lacks(plugin->daemon_root, path))
		return;
	TEXT_COPY(copy, path);
	doctor_find(plugin->doctor, SEVERITY_ERROR, USES "and vfplugd cannot see %s", USER(plugin),
		    path);
	doctor_advise(
		plugin->doctor,
		"in the DaemonSet, mount the node's %s at the same path; for the service, keep it out of /root, /home and /tmp",
		dirname(copy));
}

static void check_writable(struct plugin *plugin, const char *folder)
{
	if (!is_new(plugin, folder) || !view_is_read_only(plugin->daemon_root, folder))
		return;
	doctor_find(plugin->doctor, SEVERITY_ERROR, USES "and vfplugd cannot write to %s",
		    USER(plugin), folder);
	doctor_advise(
		plugin->doctor,
		"in the DaemonSet, mount the node's %s at the same path; for the service, make it, add it to ReadWritePaths= with `systemctl edit vfplug`, and restart",
		folder);
}

/* Returns whether it has reported that nothing listens. */
static bool check_socket(struct plugin *plugin, const char *path)
{
	if (!is_new(plugin, path))
		return false;
	if (!probe_socket_is_dead("%s", path)) {
		check_visible(plugin, path);
		return false;
	}
	doctor_find(plugin->doctor, SEVERITY_ERROR, USES "and nothing listens on %s", USER(plugin),
		    path);
	return true;
}

static void check_spiderpool(struct plugin *plugin)
{
	char log[PATH_MAX];

	if (check_socket(plugin, setting(plugin->ipam, "ipam_unix_socket_path",
					 "/var/run/spidernet/spiderpool.sock")))
		doctor_advise(
			plugin->doctor,
			"run spiderpool's agent on this node; in the DaemonSet, turn on the component spiderpool");
	/* It fails if it cannot make that folder. */
	TEXT_COPY(log, setting(plugin->ipam, "log_file_path", "/var/log/spidernet/spiderpool.log"));
	check_writable(plugin, dirname(log));
}

static void check_whereabouts_file(struct plugin *plugin, const char *path)
{
	if (!is_new(plugin, path))
		return;
	if (access(path, F_OK) == 0 || errno == EACCES) {
		check_visible(plugin, path);
		return;
	}
	doctor_find(plugin->doctor, SEVERITY_ERROR, USES "and there is no %s", USER(plugin), path);
	doctor_advise(
		plugin->doctor,
		"install whereabouts on this node; in the DaemonSet, turn on the component whereabouts");
}

static void check_whereabouts(struct plugin *plugin)
{
	const char *const files[] = { setting(plugin->ipam, "configuration_path", ""),
				      "/etc/kubernetes/cni/net.d/whereabouts.d/whereabouts.conf",
				      "/etc/cni/net.d/whereabouts.d/whereabouts.conf" };
	CLEANUP(json_free) struct json *defaults = NULL;
	const char *kubeconfig;
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(files) && !file_exists("%s", files[i]))
		i++;
	check_whereabouts_file(plugin, files[i]);
	defaults = probe_read_json("%s", files[i]);
	kubeconfig = setting(json_get(plugin->ipam, "kubernetes"), "kubeconfig",
			     setting(json_get(defaults, "kubernetes"), "kubeconfig", NULL));
	if (kubeconfig)
		check_whereabouts_file(plugin, kubeconfig);
}

/* Returns whether there is one. The DaemonSet's image has a host-local that the node may lack. */
static bool find_program(struct plugin *plugin)
{
	const struct strv *folders = &plugin->doctor->config->cni_path;
	char path[PATH_MAX], hidden[PATH_MAX] = "";

	for (size_t i = 0; i < folders->count; i++) {
		bool visible;

		plugin->folder = folders->items[i];
		TEXT_FORMAT(path, "%s/%s", plugin->folder, plugin->type);
		visible = !view_lacks(plugin->daemon_root, path);
		if (visible && (probe_is_executable("%s", path) ||
				(plugin->daemon_root >= 0 && !file_exists("%s", path))))
			return true;
		if (!visible && probe_is_executable("%s", path))
			TEXT_COPY(hidden, path);
	}
	if (!is_new(plugin, plugin->type))
		return false;
	if (hidden[0]) {
		check_visible(plugin, hidden);
		return false;
	}
	doctor_find(plugin->doctor, SEVERITY_ERROR, USES "which is not in cniPath", USER(plugin));
	doctor_advise(
		plugin->doctor,
		"install it, or add its folder to cniPath; the package containernetworking-plugins has host-local, static and dhcp");
	return false;
}

static void check_plugin(struct plugin *plugin, const char *text)
{
	CLEANUP(json_free) struct json *ipam = NULL;

	if (json_parse(text, strlen(text), &ipam, NULL) < 0)
		doctor_no_memory(plugin->doctor);
	plugin->ipam = ipam;
	plugin->type = setting(ipam, "type", "");
	if (!find_program(plugin))
		return;
	if (text_equal(plugin->type, "host-local"))
		check_writable(plugin, setting(ipam, "dataDir", "/var/lib/cni/networks"));
	else if (text_equal(plugin->type, "whereabouts"))
		check_whereabouts(plugin);
	else if (text_equal(plugin->type, "spiderpool"))
		check_spiderpool(plugin);
	else if (text_equal(plugin->type, "dhcp") &&
		 check_socket(plugin, setting(ipam, "daemonSocketPath", "/run/cni/dhcp.sock")))
		doctor_advise(plugin->doctor, "run `%s/dhcp daemon` as a service", plugin->folder);
}

bool check_ipam(struct doctor *doctor)
{
	CLEANUP(plugin_clear)
	struct plugin plugin = { .doctor = doctor, .daemon_root = view_open(doctor->runtime_dir) };

	for (size_t i = 0; i < doctor->config->policy_count; i++) {
		const struct policy *policy = &doctor->config->policies[i];

		for (size_t j = 0; j < policy->interface_count; j++)
			if (policy->interfaces[j].settings.ipam &&
			    !policy->interfaces[j].settings.address_space[0]) {
				plugin.policy = policy->name;
				check_plugin(&plugin, policy->interfaces[j].settings.ipam);
			}
	}
	return plugin.policy != NULL;
}
