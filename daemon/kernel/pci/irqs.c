/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/pci/irqs.h"

#include <limits.h>

#include "base/buffer.h"
#include "base/cpus.h"
#include "base/error.h"
#include "base/file.h"
#include "base/labels.h"
#include "base/strv.h"
#include "base/text.h"
#include "kernel/pci/pci_function.h"

#define AFFINITY_PATH "/proc/irq/%s/smp_affinity_list"

static int read_one(const char *number, struct labels *irqs)
{
	CLEANUP(buffer_clear) struct buffer list = { 0 };
	char path[PATH_MAX];
	struct cpus cpus;
	int r;

	TEXT_FORMAT(path, AFFINITY_PATH, number);
	r = cpus_read(path, &cpus);
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	cpus_format(&cpus, &list);
	return list.failed ? -ENOMEM : labels_append(irqs, number, buffer_text(&list));
}

int irqs_read(const char *address, struct labels *irqs, struct error *error)
{
	CLEANUP(strv_clear) struct strv numbers = { 0 };
	char path[PATH_MAX];
	int r;

	TEXT_FORMAT(path, PCI_DEVICE_PATH "/msi_irqs", PCI_SYSFS, address);
	r = directory_list(path, &numbers);
	for (size_t i = 0; r == 0 && i < numbers.count; i++)
		r = read_one(numbers.items[i], irqs);
	return r < 0 && r != -ENOENT ? error_errno(error, r, "cannot read its interrupts") : 0;
}

static unsigned nth_cpu(const struct cpus *cpus, unsigned n)
{
	unsigned cpu = 0;

	while (!cpus_have(cpus, cpu) || n-- > 0)
		cpu++;
	return cpu;
}

int irqs_spread(const struct labels *irqs, const char *list, struct error *error)
{
	struct cpus cpus, online = { 0 };
	size_t moved = 0;
	int r = cpus_parse(list, &cpus)
			?: cpus_read(PCI_SYSFS "/devices/system/cpu/online", &online);

	if (r < 0)
		return error_errno(error, r, "cannot read the CPUs");
	cpus_intersect(&cpus, &online);
	if (cpus_count(&cpus) == 0)
		return error_set(error, -EINVAL, "none of the CPUs %s is online", list);
	for (size_t i = 0; i < irqs->count; i++) {
		const char *number = irqs->items[i].key;
		char cpu[16];

		/* A function's queues have numbers in a row. */
		TEXT_FORMAT(cpu, "%u",
			    nth_cpu(&cpus, strtoul(number, NULL, 10) % cpus_count(&cpus)));
		r = file_write_value(cpu, AFFINITY_PATH, number);
		if (r < 0 && r != -EIO && r != -EPERM)
			return error_errno(error, r, "cannot move interrupt %s to CPU %s", number,
					   cpu);
		moved += r == 0;
	}
	if (moved == 0)
		return error_set(error, -EOPNOTSUPP, "%s",
				 irqs->count ? "the kernel lets none of its interrupts be moved"
					     : "it has no MSI interrupts");
	return 0;
}

int irqs_restore(const char *address, const struct labels *irqs, struct error *error)
{
	CLEANUP(labels_clear) struct labels now = { 0 };
	int first = irqs->count ? irqs_read(address, &now, error) : 0;

	for (size_t i = 0; i < now.count; i++) {
		const struct label *is = &now.items[i];
		const char *was = labels_get(irqs, is->key);
		const int r = was && !text_equal(was, is->value)
				      ? file_write_value(was, AFFINITY_PATH, is->key)
				      : 0;

		if (r < 0 && first == 0)
			first = error_errno(error, r, "cannot move interrupt %s back to CPUs %s",
					    is->key, was);
	}
	return first;
}

int irqs_verify(const char *address, const struct labels *irqs, struct error *error)
{
	CLEANUP(labels_clear) struct labels now = { 0 };
	const int r = irqs->count ? irqs_read(address, &now, error) : 0;

	for (size_t i = 0; r == 0 && i < now.count; i++) {
		const struct label *is = &now.items[i];
		const char *was = labels_get(irqs, is->key);

		if (was && !text_equal(was, is->value))
			return error_set(error, -EUCLEAN,
					 "interrupt %s is on CPUs %s, and was on %s", is->key,
					 is->value, was);
	}
	return r;
}
