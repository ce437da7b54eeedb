/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/pci/vfio.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/error.h"
#include "base/file.h"
#include "base/strv.h"
#include "base/text.h"
#include "kernel/pci/pci.h"

#define GROUP_PATH PCI_DEVICE_PATH "/iommu_group"
#define CLASS_BRIDGE "0x0604"
#define MISC_MAJOR 10

const struct device_node vfio_container_node = { "/dev/vfio/vfio", MISC_MAJOR, 196 };
const struct device_node vhost_net_node = { "/dev/vhost-net", MISC_MAJOR, 238 };
const struct device_node tun_node = { "/dev/net/tun", MISC_MAJOR, 200 };

static bool vfio_has(const char *sysfs, const char *address)
{
	char driver[NAME_MAX + 1];

	return file_link_name(driver, sizeof(driver), PCI_DEVICE_PATH "/driver", sysfs, address) ==
		       0 &&
	       vfio_is_driver(driver);
}

static bool is_bridge(const char *sysfs, const char *address)
{
	char class[16];

	return file_read_value(class, sizeof(class), PCI_DEVICE_PATH "/class", sysfs, address) ==
		       0 &&
	       text_after(class, CLASS_BRIDGE);
}

static int read_companion(const char *sysfs, const char *address, struct vfio_group *group)
{
	CLEANUP(strv_clear) struct strv members = { 0 };
	char path[PATH_MAX];
	int r;

	TEXT_FORMAT(path, GROUP_PATH "/devices", sysfs, address);
	r = directory_list(path, &members);
	for (size_t i = 0; i < members.count && !group->companion[0]; i++)
		if (!text_equal(members.items[i], address) && !is_bridge(sysfs, members.items[i]))
			TEXT_COPY(group->companion, members.items[i]);
	return r == -ENOENT ? -ENODEV : r;
}

/* Leaves the node empty while the kernel is still making it. */
static void read_node(const char *sysfs, const char *name, struct device_node *node)
{
	uint64_t major, minor;
	char text[32], *colon;

	if (file_read_value(text, sizeof(text), "%s/class/vfio/%s/dev", sysfs, name) < 0 ||
	    !(colon = strchr(text, ':')))
		return;
	*colon = '\0';
	if (text_to_u64(text, 10, UINT32_MAX, &major) < 0 ||
	    text_to_u64(colon + 1, 10, UINT32_MAX, &minor) < 0)
		return;
	*node = (struct device_node){ .major = (uint32_t)major, .minor = (uint32_t)minor };
	TEXT_FORMAT(node->path, "/dev/vfio/%s", name);
}

/* In its no-IOMMU mode, VFIO makes up a group that isolates nothing. */
static bool is_made_up(const char *sysfs, const char *address)
{
	char name[32];

	return file_read_value(name, sizeof(name), GROUP_PATH "/name", sysfs, address) == 0 &&
	       text_equal(name, "vfio-noiommu");
}

int vfio_group_read_under(const char *sysfs, const char *address, struct vfio_group *ret)
{
	struct vfio_group group = { .number = -1 };
	uint64_t number;
	char name[16];
	int r;

	if (!pci_function_is_address(address) || !file_exists(PCI_DEVICE_PATH, sysfs, address))
		return -ENODEV;
	r = file_link_name(name, sizeof(name), GROUP_PATH, sysfs, address);
	group.made_up = r == 0 && is_made_up(sysfs, address);
	if (group.made_up) {
		char node[sizeof("noiommu-") + sizeof(name)];

		TEXT_FORMAT(node, "noiommu-%s", name);
		read_node(sysfs, node, &group.node);
	}
	if (r == -ENOENT || group.made_up) {
		*ret = group;
		return 0;
	}
	if (r == 0)
		r = text_to_u64(name, 10, INT32_MAX, &number);
	if (r == 0)
		r = read_companion(sysfs, address, &group);
	if (r != 0)
		return r;
	group.number = (int32_t)number;
	if (vfio_has(sysfs, address))
		read_node(sysfs, name, &group.node);
	*ret = group;
	return 0;
}

int vfio_group_read(const char *address, struct vfio_group *ret)
{
	return vfio_group_read_under(PCI_SYSFS, address, ret);
}

static int read_group(const char *sysfs, const char *address, struct vfio_group *ret,
		      struct error *error)
{
	const int r = vfio_group_read_under(sysfs, address, ret);

	return r < 0 ? error_errno(error, r, "cannot read the IOMMU group of %s", address) : 0;
}

int vfio_group_check(const char *address, const struct vfio_group *group, bool allow_no_iommu,
		     struct error *error)
{
	if (group->number < 0 && !allow_no_iommu)
		return error_set(
			error, -EOPNOTSUPP,
			"%s has no IOMMU group: turn the IOMMU on in the firmware and, on Intel, boot with intel_iommu=on; in a VM that has none, see allowNoIommu",
			address);
	if (group->companion[0])
		return error_set(
			error, -EXDEV,
			"%s shares IOMMU group %d with %s: turn ACS on in the firmware, or move the card to a slot that has it",
			address, group->number, group->companion);
	return 0;
}

int vfio_no_iommu_check(const char *sysfs, struct error *error)
{
	char value[4];

	if (file_read_value(value, sizeof(value),
			    "%s/module/vfio/parameters/enable_unsafe_noiommu_mode", sysfs) == 0 &&
	    text_equal(value, "Y"))
		return 0;
	return error_set(
		error, -EOPNOTSUPP,
		"there is no IOMMU, and VFIO's no-IOMMU mode is off: load the module vfio with enable_unsafe_noiommu_mode=1, on a kernel with CONFIG_VFIO_NOIOMMU");
}

/* A function whose group cannot be opened could not be given back either. */
static int check_without_iommu(const char *sysfs, struct error *error)
{
	const int r = vfio_no_iommu_check(sysfs, error);

	if (r == 0 && prctl(PR_CAPBSET_READ, CAP_SYS_RAWIO) == 0)
		return error_set(
			error, -EPERM,
			"VFIO's no-IOMMU mode needs CAP_SYS_RAWIO: run `systemctl edit vfplug`, and add CapabilityBoundingSet=CAP_SYS_RAWIO under [Service]");
	return r;
}

int vfio_bind_under(const char *sysfs, const char *address, bool allow_no_iommu,
		    struct vfio_group *ret, struct error *error)
{
	struct vfio_group group = { 0 };
	int r = read_group(sysfs, address, &group, error);

	if (r == 0)
		r = vfio_group_check(address, &group, allow_no_iommu, error);
	if (r < 0)
		return r;
	if (!vfio_has(sysfs, address)) {
		if (!file_exists("%s/bus/pci/drivers/" VFIO_DRIVER, sysfs))
			return error_set(
				error, -ENOENT,
				"the module vfio-pci is not loaded: run `modprobe vfio-pci`, and name it in /etc/modules-load.d");
		r = group.number < 0 ? check_without_iommu(sysfs, error) : 0;
		if (r == 0)
			r = pci_rebind_under(sysfs, address, VFIO_DRIVER, error);
		if (r < 0)
			return r;
	}
	/* The driver makes the node before the write to `bind` returns. */
	r = read_group(sysfs, address, &group, error);
	if (r < 0)
		return r;
	if (!group.node.path[0])
		return error_set(error, -EIO, "VFIO has made no node for group %d of %s",
				 group.number, address);
	*ret = group;
	return 0;
}

int vfio_bind(const char *address, bool allow_no_iommu, struct vfio_group *ret, struct error *error)
{
	return vfio_bind_under(PCI_SYSFS, address, allow_no_iommu, ret, error);
}

/* By the name alone: stat() on another process's file can wait for a server. */
static bool has_open(const char *pid, const char *path)
{
	CLEANUP(strv_clear) struct strv fds = { 0 };
	char link[PATH_MAX], target[64];

	TEXT_FORMAT(link, "/proc/%s/fd", pid);
	if (directory_list(link, &fds) < 0)
		return false;
	for (size_t i = 0; i < fds.count; i++) {
		const char *rest;
		ssize_t n;

		TEXT_FORMAT(link, "/proc/%s/fd/%s", pid, fds.items[i]);
		n = readlink(link, target, sizeof(target) - 1);
		target[n < 0 ? 0 : n] = '\0';
		rest = text_after(target, path);
		if (rest && (!rest[0] || text_equal(rest, " (deleted)")))
			return true;
	}
	return false;
}

int vfio_explain_busy(const char *path, struct error *error)
{
	CLEANUP(strv_clear) struct strv pids = { 0 };

	if (error && directory_list("/proc", &pids) == 0)
		for (size_t i = 0; i < pids.count; i++) {
			const char *pid = pids.items[i];
			char name[32];

			if (!isdigit((unsigned char)pid[0]) || !has_open(pid, path) ||
			    file_read_value(name, sizeof(name), "/proc/%s/comm", pid) < 0)
				continue;
			/* The process chose its name. */
			for (char *c = name; *c; c++)
				if (*c < ' ' || *c > '~')
					*c = '?';
			return error_set(error, -EBUSY, "process %s (%s) still has %s open", pid,
					 name, path);
		}
	return error_set(error, -EBUSY, "a process still has %s open", path);
}

int vfio_seize(const char *address, struct error *error)
{
	CLEANUP(fd_close) int fd = -1;
	struct vfio_group group = { 0 };
	struct stat status;
	const int r = read_group(PCI_SYSFS, address, &group, error);

	if (r < 0)
		return r;
	if (!group.node.path[0])
		return error_set(error, -ENODEV, "%s is not bound to " VFIO_DRIVER, address);
	/* Any mode keeps others out, and this one works where udev gave the node to a user. */
	fd = open(group.node.path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0 && errno == EBUSY)
		return vfio_explain_busy(group.node.path, error);
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_errno(error, -errno, "cannot open %s", group.node.path);
	if (!S_ISCHR(status.st_mode) ||
	    status.st_rdev != makedev(group.node.major, group.node.minor))
		return error_set(error, -ESTALE, "%s is not the device %u:%u", group.node.path,
				 group.node.major, group.node.minor);
	return TAKE_FD(fd);
}

int vfio_unbind(const char *address, const char *driver, struct error *error)
{
	CLEANUP(fd_close) int group_fd = -1;
	struct pci_function function;
	const int r = pci_function_read(PCI_SYSFS, address, &function);

	if (r < 0)
		return error_errno(error, r, "cannot read the PCI device %s", address);
	if (!function.driver[0])
		return pci_give_back(address, driver, error);
	if (!vfio_has(PCI_SYSFS, address))
		return 0;
	/* An unbind would wait for as long as a process uses the function. */
	group_fd = vfio_seize(address, error);
	if (group_fd < 0)
		return group_fd;
	return pci_give_back(address, vfio_is_driver(driver) ? "" : driver, error);
}

int vfio_reset_under(const char *sysfs, const char *address, struct error *error)
{
	int r;

	if (!pci_function_is_address(address) || !file_exists(PCI_DEVICE_PATH, sysfs, address))
		return error_set(error, -ENODEV, "there is no device %s", address);
	r = file_write_value("1", PCI_DEVICE_PATH "/reset", sysfs, address);
	/* ENOTTY: reset_method has been emptied. */
	if (r < 0 && r != -ENOENT && r != -ENOTTY)
		return error_errno(error, r, "cannot reset %s", address);
	return 0;
}

int vfio_reset(const char *address, struct error *error)
{
	return vfio_reset_under(PCI_SYSFS, address, error);
}
