/* SPDX-License-Identifier: Apache-2.0 */
/* What a policy tunes. Apart from the interrupts, the step `attributes` puts it back. */
#include "attach/steps.h"
#include "base/log.h"
#include "kernel/link/attributes.h"
#include "kernel/pci/irqs.h"
#include "model/tuning.h"
#include "store/lease_file.h"

static void log_rounding(const struct lease *lease, const struct tunable_values *got)
{
	const struct tunable_values *asked = &lease->settings.tuning->numbers;

	for (size_t i = 0; i < TUNABLE_COUNT; i++)
		if (asked->present[i] && got->present[i] && asked->value[i] != got->value[i])
			log_about(LOG_WARNING, owner_title(&lease->owner).text, lease->hardware.id,
				  "driver %s made ethtool.%s.%s %u, not %u", lease->hardware.driver,
				  tunable_group_name(tunables[i].group), tunables[i].key,
				  got->value[i], asked->value[i]);
}

static int tune(struct lease_op *op, struct error *error)
{
	const struct lease *lease = op->lease;
	struct tunable_values got;
	int r;

	if (!lease->settings.tuning)
		return 0;
	r = attributes_tune(op->pod, op->link.ifindex, lease->settings.tuning, &got, error);
	if (r < 0)
		return error_prefix(error, r, "cannot tune it with driver %s",
				    lease->hardware.driver);
	log_rounding(lease, &got);
	return 0;
}

const struct step step_tuning = { .name = "tuning", .apply = tune };

/* This part of the baseline is read late, since the interrupts may not exist until the link is up.
 */
static int move_interrupts(struct lease_op *op, struct error *error)
{
	struct lease *lease = op->lease;
	const struct tuning *tuning = lease->settings.tuning;
	struct labels *irqs;
	int r;

	if (!tuning || !tuning->irq_cpus)
		return 0;
	if (!lease->hardware.pci[0])
		return error_set(error, -EOPNOTSUPP,
				 "irqAffinity needs a PCI device, and it is none");
	irqs = &lease->baseline->irqs;
	labels_clear(irqs);
	r = irqs_read(lease->hardware.pci, irqs, error);
	if (r == 0)
		r = lease_file_save(op->paths->runtime_dir, lease, error);
	if (r == 0)
		r = irqs_spread(irqs, tuning->irq_cpus, error);
	return r < 0 ? error_prefix(error, r, "cannot apply irqAffinity") : 0;
}

static int restore_interrupts(struct lease_op *op, struct error *error)
{
	const struct lease *lease = op->lease;

	return lease->baseline ? irqs_restore(lease->hardware.pci, &lease->baseline->irqs, error)
			       : 0;
}

static int verify_interrupts(struct lease_op *op, struct error *error)
{
	return irqs_verify(op->lease->hardware.pci, &op->lease->baseline->irqs, error);
}

const struct step step_interrupts = {
	.name = "interrupts",
	.apply = move_interrupts,
	.undo = restore_interrupts,
	.verify = verify_interrupts,
};
