/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/pci/pci.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/pci/pci_function.h"

#define DRIVER_PATH "%s/bus/pci/drivers/%s"

bool pci_exists(const char *address)
{
	return pci_function_is_address(address) && file_exists(PCI_DEVICE_PATH, PCI_SYSFS, address);
}

int pci_write_num_vfs(const struct hardware *pf, uint32_t num_vfs, struct error *error)
{
	char text[16];
	int r;

	TEXT_FORMAT(text, "%u", num_vfs);
	r = file_write_value(text, PCI_DEVICE_PATH "/sriov_numvfs", PCI_SYSFS, pf->id);
	if (r < 0)
		return error_errno(error, r, "%s cannot give %s %u VFs", pf->driver, pf->id,
				   num_vfs);
	return 0;
}

static int check_rebind(const char *sysfs, const struct pci_function *function, const char *driver,
			bool giving_back, struct error *error)
{
	if (!giving_back && vfio_is_driver(function->driver))
		return error_set(error, -EBUSY,
				 "%s holds %s, and would not let go while a process uses it",
				 function->driver, function->address);
	if (function->num_vfs > 0)
		return error_set(error, -EBUSY, "%s is a PF with VFs", function->address);
	if (driver[0] && (strchr(driver, '/') || !file_exists(DRIVER_PATH "/bind", sysfs, driver)))
		return error_set(error, -ENOENT, "the PCI driver %s is not loaded", driver);
	return 0;
}

static int set_override(const char *sysfs, const char *address, const char *driver)
{
	return file_write_value(driver[0] ? driver : "\n", PCI_DEVICE_PATH "/driver_override",
				sysfs, address);
}

/* With "", whether it has any driver. */
static bool is_bound(const char *sysfs, const char *address, const char *driver)
{
	char bound[DRIVER_NAME_SIZE];

	return file_link_name(bound, sizeof(bound), PCI_DEVICE_PATH "/driver", sysfs, address) ==
		       0 &&
	       (!driver[0] || text_equal(bound, driver));
}

/* The override is the last resort, since a kill would leave it until the next rebind. It is for a
 * driver that does not list the device, and for VFs whose PF has sriov_drivers_autoprobe off. */
static int bind_named(const char *sysfs, const char *address, const char *driver)
{
	int cleared, r = file_write_value(address, DRIVER_PATH "/bind", sysfs, driver);

	if (r != -ENODEV)
		return r;
	r = set_override(sysfs, address, driver);
	if (r < 0)
		return r;
	r = file_write_value(address, DRIVER_PATH "/bind", sysfs, driver);
	cleared = set_override(sysfs, address, "");
	return r < 0 ? r : cleared;
}

static int bind_driver(const char *sysfs, const char *address, const char *driver,
		       struct error *error)
{
	const int r = driver[0] ? bind_named(sysfs, address, driver)
				: file_write_value(address, "%s/bus/pci/drivers_probe", sysfs);
	const char *name = driver[0] ? driver : "its default driver";

	/* EBUSY: something else has bound it meanwhile, perhaps as we wanted. */
	if (r < 0 && r != -EBUSY) {
		/* The driver's ENODEV would tell the caller that the device is gone. */
		error_errno(error, r, "cannot bind %s to %s", address, name);
		return -EIO;
	}
	if (!is_bound(sysfs, address, driver))
		return error_set(error, -EIO, "%s was not taken by %s", address, name);
	return 0;
}

static int rebind(const char *sysfs, const char *address, const char *driver, bool giving_back,
		  struct error *error)
{
	struct pci_function function;
	int r = pci_function_read(sysfs, address, &function);

	if (r < 0)
		return error_errno(error, r, "cannot read the PCI device %s", address);
	r = check_rebind(sysfs, &function, driver, giving_back, error);
	if (r < 0)
		return r;
	r = set_override(sysfs, address, "");
	if (r < 0)
		return error_errno(error, r, "cannot clear the driver_override of %s", address);

	if (function.driver[0]) {
		r = file_write_value(address, DRIVER_PATH "/unbind", sysfs, function.driver);
		/* ENODEV: it is no longer bound to that driver. */
		if (r < 0 && r != -ENODEV)
			return error_errno(error, r, "cannot unbind %s from %s", address,
					   function.driver);
	}
	r = bind_driver(sysfs, address, driver, error);
	if (giving_back && !driver[0])
		return 0;
	/* The former driver is better than none. */
	if (r < 0 && function.driver[0] && !text_equal(function.driver, driver))
		bind_named(sysfs, address, function.driver);
	return r;
}

int pci_rebind_under(const char *sysfs, const char *address, const char *driver,
		     struct error *error)
{
	return rebind(sysfs, address, driver, false, error);
}

int pci_give_back(const char *address, const char *driver, struct error *error)
{
	return rebind(PCI_SYSFS, address, driver, true, error);
}

int pci_rebind(const char *address, const char *driver, struct error *error)
{
	return pci_rebind_under(PCI_SYSFS, address, driver, error);
}
