/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/scan/udevd.h"

#include <errno.h>
#include <libudev.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/text.h"

#define CONTROL_SOCKET "/run/udev/control"
#define VARLINK_SOCKET "/run/udev/io.systemd.Udev"
/* The multicast group on which udevd repeats the events that it has handled. */
#define GROUP_UDEVD 2

struct udevd_listener {
	struct udev *udev;
	struct udev_monitor *monitor;
};

static void context_free(struct udev **udev)
{
	*udev = udev_unref(*udev);
}

static void device_free(struct udev_device **device)
{
	*device = udev_device_unref(*device);
}

/* A test namespace may share /run with the machine. The table of sockets is its own. */
bool udevd_serves_host(void)
{
	char line[512];
	bool found = false;
	FILE *sockets;

	if (!file_exists(CONTROL_SOCKET) && !file_exists(VARLINK_SOCKET))
		return false;
	sockets = fopen("/proc/thread-self/net/unix", "re");
	if (!sockets)
		return false;
	while (!found && fgets(line, sizeof(line), sockets))
		found = text_ends_with(line, " " CONTROL_SOCKET "\n") ||
			text_ends_with(line, " " VARLINK_SOCKET "\n");
	fclose(sockets);
	return found;
}

static bool has_property(struct udev_device *device, const char *key, const char *value)
{
	const char *found = udev_device_get_property_value(device, key);

	return found && text_equal(found, value);
}

bool udevd_has_finished(int ifindex, const char *name)
{
	CLEANUP(context_free) struct udev *udev = udev_new();
	CLEANUP(device_free) struct udev_device *device = NULL;
	char path[64], index[16];

	TEXT_FORMAT(path, "/sys/class/net/%s", name);
	TEXT_FORMAT(index, "%d", ifindex);
	if (udev)
		device = udev_device_new_from_syspath(udev, path);
	if (!device || !has_property(device, "IFINDEX", index) ||
	    udev_device_get_is_initialized(device) <= 0 ||
	    has_property(device, "ID_PROCESSING", "1") || has_property(device, "ID_RENAMING", "1"))
		return false;
	/* The database was read after the link, and may tell of a rename that ended in between. */
	return file_exists("%s", path);
}

int udevd_listener_new(struct udevd_listener **ret)
{
	CLEANUP(udevd_listener_free) struct udevd_listener *listener = calloc(1, sizeof(*listener));
	const int group = GROUP_UDEVD;
	int r;

	if (!listener)
		return -ENOMEM;
	listener->udev = udev_new();
	if (!listener->udev)
		return -ENOMEM;

	/* A "udev" monitor that is made before udevd runs stays deaf. A "kernel" one that joins
	 * udevd's group as well understands both. It has no filter, because libudev would read on
	 * until an event passes. */
	listener->monitor = udev_monitor_new_from_netlink(listener->udev, "kernel");
	if (!listener->monitor)
		return errno > 0 ? -errno : -ENOMEM;
	r = udev_monitor_enable_receiving(listener->monitor);
	if (r < 0)
		return r;
	if (setsockopt(udevd_listener_fd(listener), SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, &group,
		       sizeof(group)) < 0)
		return -errno;

	*ret = TAKE_PTR(listener);
	return 0;
}

void udevd_listener_free(struct udevd_listener **listener)
{
	if (!*listener)
		return;
	udev_monitor_unref((*listener)->monitor);
	udev_unref((*listener)->udev);
	pointer_free(listener);
}

int udevd_listener_fd(const struct udevd_listener *listener)
{
	return udev_monitor_get_fd(listener->monitor);
}

int udevd_listener_read(struct udevd_listener *listener, bool with_virtual)
{
	CLEANUP(device_free) struct udev_device *device = NULL;
	const char *subsystem;

	errno = 0;
	device = udev_monitor_receive_device(listener->monitor);
	if (!device)
		return errno > 0 ? -errno : -EAGAIN;
	if (!with_virtual &&
	    text_after(udev_device_get_devpath(device) ?: "", "/devices/virtual/net/"))
		return 0;
	subsystem = udev_device_get_subsystem(device);
	return subsystem && (text_equal(subsystem, "net") || text_equal(subsystem, "pci") ||
			     text_after(subsystem, "infiniband"));
}
