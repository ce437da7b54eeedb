/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/pci/pci_place.h"

#include <ctype.h>
#include <limits.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/strv.h"
#include "base/text.h"
#include "kernel/pci/pci_function.h"

#define NVIDIA_GPUS "%s/proc/driver/nvidia/gpus"
#define INFORMATION_MAX 8192
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

struct pci_place pci_place_of_address(const char *root, const char *address)
{
	char path[PATH_MAX], target[PATH_MAX] = "";
	struct pci_place place = { "" };
	const char *bridge;

	if (!pci_function_is_address(address))
		return place;
	TEXT_FORMAT(path, "%s/sys/bus/pci/devices/%s", root, address);
	bridge = readlink(path, target, sizeof(target) - 1) > 0 ? strstr(target, "/pci") : NULL;
	if (bridge && !TEXT_COPY(place.path, bridge + 1))
		place.path[0] = '\0';
	return place;
}

/* Plugins write the domain with four digits or eight, in either case, and may add a suffix. */
static bool find_written_address(const char *id, char address[PCI_ADDRESS_SIZE])
{
	static const char tail[] = ":00:00.0";
	const size_t digits = strspn(id, HEX_DIGITS);
	const size_t excess = digits > 4 ? strspn(id, "0") : 0;
	const size_t skipped = digits > 4 && excess > digits - 4 ? digits - 4 : excess;

	if (!text_format(address, PCI_ADDRESS_SIZE, "%.*s", (int)(digits - skipped + strlen(tail)),
			 id + skipped))
		return false;
	for (char *c = address; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	return pci_function_is_address(address);
}

static bool has_uuid(const char *information, const char *uuid, size_t length)
{
	const char *value = strstr(information, "GPU UUID:");

	if (!value)
		return false;
	value += strlen("GPU UUID:");
	value += strspn(value, " \t");
	return strcspn(value, " \t\n") == length && strncmp(value, uuid, length) == 0;
}

/* A GPU that is shared in time has ids that end in "::N". */
static bool find_nvidia_address(const char *root, const char *id, char address[PCI_ADDRESS_SIZE])
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	char path[PATH_MAX];

	TEXT_FORMAT(path, NVIDIA_GPUS, root);
	if (!text_after(id, "GPU-") || directory_list(path, &names) < 0)
		return false;
	for (size_t i = 0; i < names.count; i++) {
		CLEANUP(buffer_clear) struct buffer information = { 0 };

		TEXT_FORMAT(path, NVIDIA_GPUS "/%s/information", root, names.items[i]);
		if (file_read(path, INFORMATION_MAX, &information) == 0 &&
		    has_uuid(buffer_text(&information), id, strcspn(id, ":")))
			return find_written_address(names.items[i], address);
	}
	return false;
}

/* "card0", or with the number of a share, "card0-3". */
static bool find_drm_address(const char *root, const char *id, char address[PCI_ADDRESS_SIZE])
{
	const char *number = text_after(id, "card");
	const size_t digits = number ? strspn(number, DIGITS) : 0;

	return digits > 0 && digits < 8 &&
	       file_link_name(address, PCI_ADDRESS_SIZE, "%s/sys/class/drm/card%.*s/device", root,
			      (int)digits, number) == 0;
}

struct pci_place pci_place_of_device_id(const char *root, const char *id)
{
	char address[PCI_ADDRESS_SIZE];

	if (find_written_address(id, address) || find_nvidia_address(root, id, address) ||
	    find_drm_address(root, id, address))
		return pci_place_of_address(root, address);
	return (struct pci_place){ "" };
}

static unsigned count_slashes(const char *text)
{
	unsigned count = 0;

	for (; *text; text++)
		count += *text == '/';
	return count;
}

enum pci_nearness pci_place_nearness(const struct pci_place *a, const struct pci_place *b)
{
	unsigned shared = 0;

	for (size_t i = 0; a->path[i] && a->path[i] == b->path[i]; i++)
		shared += a->path[i] == '/';
	if (shared < 2)
		return shared ? PCI_SAME_HOST_BRIDGE : PCI_APART;
	/* Below the upstream port of one switch, each has only its downstream port above it. */
	if (count_slashes(a->path) <= shared + 1 && count_slashes(b->path) <= shared + 1)
		return PCI_SAME_SWITCH;
	return PCI_SAME_ROOT_PORT;
}
