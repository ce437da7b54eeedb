/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/pci/pci_function.h"

#include <limits.h>

#include "base/file.h"
#include "base/text.h"

#define CLASS_NETWORK 0x02
#define HEX_DIGITS "0123456789abcdef"

bool pci_function_is_address(const char *text)
{
	const size_t domain = strspn(text, HEX_DIGITS);
	const char *rest = text + domain;

	return domain >= 4 && domain <= 8 && strlen(rest) == strlen(":00:00.0") && rest[0] == ':' &&
	       strspn(rest + 1, HEX_DIGITS) == 2 && rest[3] == ':' &&
	       strspn(rest + 4, HEX_DIGITS) == 2 && rest[6] == '.' && rest[7] >= '0' &&
	       rest[7] <= '7';
}

static int read_number(const char *sysfs, const char *address, const char *file, uint64_t max,
		       uint64_t *ret)
{
	char text[32];
	const char *hex;
	const int r =
		file_read_value(text, sizeof(text), PCI_DEVICE_PATH "/%s", sysfs, address, file);

	if (r < 0)
		return r;
	hex = text_after(text, "0x");
	return text_to_u64(hex ? hex : text, hex ? 16 : 10, max, ret);
}

static int list_files(const char *sysfs, const char *address, struct strv *ret)
{
	char path[PATH_MAX];

	if (!TEXT_FORMAT(path, PCI_DEVICE_PATH, sysfs, address))
		return -ENAMETOOLONG;
	return directory_list(path, ret);
}

static bool is_numbered(const char *name, const char *prefix)
{
	const char *digits = text_after(name, prefix);
	uint64_t number;

	return digits && text_to_u64(digits, 10, UINT32_MAX, &number) == 0;
}

/* 0 for a network function, else -ENODEV. Older InfiniBand cards have another class, but `net` is
 * there for as long as a function has a link, in whichever namespace. */
static int check_network(const char *sysfs, const char *address)
{
	uint64_t class;
	const int r = read_number(sysfs, address, "class", UINT32_MAX, &class);

	if (r < 0)
		return r;
	if (class >> 16 == CLASS_NETWORK || file_exists(PCI_DEVICE_PATH "/net", sysfs, address))
		return 0;
	return -ENODEV;
}

static uint64_t routing_id(const char *address)
{
	const char *bus = strchr(address, ':') + 1;

	return strtoul(bus, NULL, 16) << 8 | strtoul(bus + 3, NULL, 16) << 3 |
	       strtoul(bus + 6, NULL, 16);
}

/* 1 if the PF's VF with that index is this one, 0 if it is another. */
static int is_vf_at(const char *sysfs, const struct pci_function *vf, uint32_t index)
{
	char address[PCI_ADDRESS_SIZE];
	const int r = file_link_name(address, sizeof(address), PCI_DEVICE_PATH "/virtfn%u", sysfs,
				     vf->pf, index);

	return r < 0 ? r : text_equal(address, vf->address);
}

/* VFs are evenly spaced behind their PF, which spares a search through all its virtfn links. */
static uint32_t guess_vf_index(const char *sysfs, const struct pci_function *vf)
{
	uint64_t offset, stride;

	if (read_number(sysfs, vf->pf, "sriov_offset", UINT16_MAX, &offset) < 0 ||
	    read_number(sysfs, vf->pf, "sriov_stride", UINT16_MAX, &stride) < 0 || stride == 0)
		return 0;
	return (uint16_t)((routing_id(vf->address) - routing_id(vf->pf) - offset) / stride);
}

static int read_vf_index(const char *sysfs, struct pci_function *vf)
{
	int r;

	vf->vf_index = guess_vf_index(sysfs, vf);
	if (is_vf_at(sysfs, vf, vf->vf_index) > 0)
		return 0;
	for (vf->vf_index = 0; (r = is_vf_at(sysfs, vf, vf->vf_index)) == 0; vf->vf_index++)
		;
	return r < 0 ? r : 0;
}

/* The VFs are counted because reading sriov_numvfs waits for whoever is changing it. */
static int read_pf(const char *sysfs, struct pci_function *function)
{
	CLEANUP(strv_clear) struct strv files = { 0 };
	uint64_t total, autoprobe, vf_device;
	char text[32];
	int r;

	/* Only VFs have this file. One that is coming or going has it without its physfn. */
	if (file_exists(PCI_DEVICE_PATH "/sriov_vf_msix_count", sysfs, function->address))
		return -ENODEV;

	r = read_number(sysfs, function->address, "sriov_totalvfs", UINT16_MAX, &total);
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	function->total_vfs = (uint32_t)total;
	/* It is in hex, without the prefix. */
	if (file_read_value(text, sizeof(text), PCI_DEVICE_PATH "/sriov_vf_device", sysfs,
			    function->address) == 0 &&
	    text_to_u64(text, 16, UINT16_MAX, &vf_device) == 0)
		function->vf_device = (uint16_t)vf_device;
	function->autoprobe_off = read_number(sysfs, function->address, "sriov_drivers_autoprobe",
					      1, &autoprobe) == 0 &&
				  !autoprobe;

	r = list_files(sysfs, function->address, &files);
	for (size_t i = 0; i < files.count; i++)
		function->num_vfs += is_numbered(files.items[i], "virtfn");
	return r;
}

static int read_driver(const char *sysfs, struct pci_function *function)
{
	CLEANUP(strv_clear) struct strv files = { 0 };
	int r = file_link_name(function->driver, sizeof(function->driver),
			       PCI_DEVICE_PATH "/driver", sysfs, function->address);

	/* A name that was cut still tells that the function is bound. */
	if (r < 0 && r != -ENOENT && r != -ENAMETOOLONG)
		return r;
	TEXT_COPY(function->link_parent, function->address);
	if (!text_equal(function->driver, "virtio-pci"))
		return 0;

	r = list_files(sysfs, function->address, &files);
	for (size_t i = 0; i < files.count; i++)
		if (is_numbered(files.items[i], "virtio"))
			TEXT_COPY(function->link_parent, files.items[i]);
	return r;
}

static int read_identity(const char *sysfs, struct pci_function *function)
{
	uint64_t vendor, device, node;
	int r;

	function->numa_node = -1;
	if (read_number(sysfs, function->address, "numa_node", INT32_MAX, &node) == 0)
		function->numa_node = (int32_t)node;

	r = read_number(sysfs, function->address, "vendor", UINT16_MAX, &vendor);
	if (r < 0)
		return r;
	r = read_number(sysfs, function->address, "device", UINT16_MAX, &device);
	if (r < 0)
		return r;
	function->vendor = (uint16_t)vendor;
	function->device = (uint16_t)device;
	return 0;
}

static int read_function(const char *sysfs, struct pci_function *function)
{
	int r = file_link_name(function->pf, sizeof(function->pf), PCI_DEVICE_PATH "/physfn", sysfs,
			       function->address);
	const bool is_vf = r == 0;

	if (r < 0 && r != -ENOENT)
		return r;
	if (is_vf && !pci_function_is_address(function->pf))
		return -ENODEV;

	r = check_network(sysfs, function->address);
	if (r == -ENODEV && is_vf)
		r = check_network(sysfs, function->pf);
	if (r < 0)
		return r;
	r = is_vf ? read_vf_index(sysfs, function) : read_pf(sysfs, function);
	if (r < 0)
		return r;
	r = read_driver(sysfs, function);
	if (r < 0)
		return r;
	/* Last, because it fails if the function went away while its optional files were read. */
	return read_identity(sysfs, function);
}

int pci_function_read(const char *sysfs, const char *address, struct pci_function *ret)
{
	struct pci_function function = { 0 };
	int r;

	if (!pci_function_is_address(address))
		return -ENODEV;
	TEXT_COPY(function.address, address);
	r = read_function(sysfs, &function);
	if (r < 0)
		return r == -ENOENT ? -ENODEV : r;
	*ret = function;
	return 0;
}

int pci_functions_read(const char *sysfs, struct pci_functions *ret)
{
	CLEANUP(pci_functions_clear) struct pci_functions functions = { 0 };
	CLEANUP(strv_clear) struct strv addresses = { 0 };
	char path[PATH_MAX];
	int r;

	if (!TEXT_FORMAT(path, PCI_DEVICE_PATH, sysfs, ""))
		return -ENAMETOOLONG;
	r = directory_list(path, &addresses);
	/* Some virtual machines have no PCI bus. */
	if (r < 0 && r != -ENOENT)
		return r;

	for (size_t i = 0; i < addresses.count; i++) {
		struct pci_function function;

		r = pci_function_read(sysfs, addresses.items[i], &function);
		if (r == 0)
			r = ARRAY_APPEND(functions.items, functions.count, function);
		if (r < 0 && r != -ENODEV)
			return r;
	}
	*ret = TAKE_STRUCT(functions);
	return 0;
}

static int compare_address(const void *address, const void *function)
{
	return strcmp(address, ((const struct pci_function *)function)->address);
}

const struct pci_function *pci_functions_find(const struct pci_functions *functions,
					      const char *address)
{
	return ARRAY_SEARCH(address, functions->items, functions->count, compare_address);
}

bool vfio_is_driver(const char *driver)
{
	return text_ends_with(driver, "vfio-pci") || text_ends_with(driver, "vfio_pci");
}
