/* SPDX-License-Identifier: Apache-2.0 */
#include "counters/hw_counters.h"

#include <errno.h>
#include <stddef.h>

#include "base/array.h"
#include "base/log.h"
#include "base/text.h"
#include "core/device.h"
#include "core/attachment.h"
#include "core/workload.h"

#define PROBE_KIND_COUNT (PROBE_HCA + 1)

/* The first member of whatever is in a table. */
struct entry {
	char key[DEVICE_ID_SIZE];
	bool needed;
};

struct table {
	struct entry **items; /* by key */
	size_t count;
};

struct probe_entry {
	struct entry entry; /* keyed by the PF's address, the lease's token or the HCA's id */
	struct probe probe;
	bool counts[VF_COUNTER_COUNT];
};

struct account_entry {
	struct entry entry; /* keyed by the lease's token */
	struct account account;
};

struct accounts {
	const struct core *core;
	struct sampler *sampler;
	struct table probes[PROBE_KIND_COUNT];
	struct table accounts;
	uint64_t logged_usec;
};

static size_t position_of(const struct table *table, const char *key)
{
	size_t low = 0, high = table->count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (strcmp(table->items[middle]->key, key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void *table_find(const struct table *table, const char *key)
{
	const size_t i = position_of(table, key);

	return i < table->count && text_equal(table->items[i]->key, key) ? table->items[i] : NULL;
}

static void *table_add(struct table *table, const char *key, size_t size)
{
	const size_t i = position_of(table, key);
	struct entry *entry = calloc(1, size);

	if (!entry || !ARRAY_ADD(table->items, table->count)) {
		free(entry);
		return NULL;
	}
	TEXT_COPY(entry->key, key);
	memmove(&table->items[i + 1], &table->items[i],
		(table->count - 1 - i) * sizeof(*table->items));
	table->items[i] = entry;
	return entry;
}

static struct probe_entry *entry_of(const struct probe *probe)
{
	return (struct probe_entry *)((char *)probe - offsetof(struct probe_entry, probe));
}

static int credit_vf(struct account *account, const struct reading *reading)
{
	const struct vf_counters *vf = vf_statistics_find(&reading->vfs, account->vf_index);
	struct tally *tally = &account->ledger.parts[LEDGER_VF];
	CLEANUP(counts_clear) struct counts counts = { 0 };
	bool blank = true;

	for (enum vf_counter i = 0; vf && i < VF_COUNTER_COUNT; i++) {
		blank = blank && !vf->value[i];
		if (counts_add(&counts, vf_counter_key(i), vf->value[i]) < 0)
			return -ENOMEM;
	}
	/* The kernel also sends zeroes for a VF that its driver cannot read just now. Taken for a
	 * reset, they would have the next reading count the VF's whole past again. */
	for (size_t i = 0; vf && blank && i < tally->count; i++)
		tally->items[i].current = true;
	return vf && blank && tally->count ? 0 : tally_take(tally, 0, &counts);
}

static int credit_port(struct account *account, const struct probe *probe)
{
	struct tally *parts = account->ledger.parts;
	const int traffic = tally_take(&parts[LEDGER_RDMA_TRAFFIC], probe->read_index,
				       &probe->reading.rdma_traffic);
	const int events = tally_take(&parts[LEDGER_RDMA_EVENTS], probe->read_index,
				      &probe->reading.rdma_events);

	return traffic ? traffic : events;
}

/* A ledger is stored before it is served, so that no restart can serve less. */
static void on_reading(void *userdata, struct probe *probe)
{
	const struct vf_statistics *vfs = &probe->reading.vfs;
	struct accounts *accounts = userdata;
	struct error error;

	for (size_t i = 0; i < vfs->count; i++)
		for (enum vf_counter k = 0; k < VF_COUNTER_COUNT; k++)
			entry_of(probe)->counts[k] |= vfs->items[i].value[k] > 0;

	for (size_t i = 0; probe->kind != PROBE_HCA && i < accounts->accounts.count; i++) {
		struct account_entry *own = (struct account_entry *)accounts->accounts.items[i];
		struct account *account = &own->account;

		if ((probe != account->pf && probe != account->rdma) ||
		    probe->read_usec < account->since_usec)
			continue;
		if ((probe == account->pf ? credit_vf(account, &probe->reading)
					  : credit_port(account, probe)) != 0 &&
		    ledger_save(accounts->core->paths.runtime_dir, own->entry.key, &account->ledger,
				&error) < 0 &&
		    log_allowed(&accounts->logged_usec))
			log_about(LOG_WARNING, NULL, probe->card,
				  "its workloads' counters may fall at a restart: %s",
				  error.message);
	}
}

/* NULL without memory. */
static struct probe *need_probe(struct accounts *accounts, enum probe_kind kind, const char *key,
				const char *card)
{
	struct probe_entry *own = table_find(&accounts->probes[kind], key);

	if (!own) {
		own = table_add(&accounts->probes[kind], key, sizeof(*own));
		if (!own)
			return NULL;
		own->probe = (struct probe){ .kind = kind, .netns_fd = -1 };
		TEXT_COPY(own->probe.card, card);
		if (sampler_add(accounts->sampler, &own->probe) < 0)
			return NULL;
		sampler_hurry(accounts->sampler, &own->probe);
	}
	own->entry.needed = true;
	return &own->probe;
}

static struct probe *need_pf(struct accounts *accounts, const struct device *device)
{
	const char *pf_pci = device_hardware(device)->pf_pci;
	struct probe *probe = need_probe(accounts, PROBE_PF, pf_pci, pf_pci);

	if (probe && device->present)
		probe->pf_ifindex = device->info.pf_ifindex;
	return probe;
}

static void need_hca(struct accounts *accounts, const struct device *hca)
{
	struct probe *probe = need_probe(accounts, PROBE_HCA, hca->id, hca->id);

	if (probe)
		probe->port = hca->info.rdma;
}

/* The HCA may have left its pool, and then only the lease tells of its port. */
static struct probe *need_hca_of_share(struct accounts *accounts, const struct lease *lease)
{
	struct probe *probe;
	char id[DEVICE_ID_SIZE], *colon;

	TEXT_COPY(id, lease->hardware.id);
	colon = strrchr(id, ':');
	if (colon)
		*colon = '\0';
	probe = need_probe(accounts, PROBE_HCA, id, id);
	if (probe && !probe->port.name[0])
		probe->port = lease->rdma.device;
	return probe;
}

static struct probe *need_port(struct accounts *accounts, const struct attachment *attachment)
{
	const struct lease *lease = attachment->lease;
	const struct hardware *hardware = &lease->hardware;
	struct probe *probe = need_probe(accounts, PROBE_PORT, lease->token,
					 hardware->is_vf ? hardware->pf_pci : hardware->id);

	if (probe) {
		probe->port = lease->rdma.device;
		probe->netns_fd = lease->rdma.moved ? attachment->workload->netns.fd : -1;
	}
	return probe;
}

static struct account_entry *open_account(struct accounts *accounts, const struct lease *lease)
{
	struct account_entry *own = table_add(&accounts->accounts, lease->token, sizeof(*own));
	struct error error;

	if (!own)
		return NULL;
	own->account.since_usec = clock_now_usec();
	if (ledger_load(accounts->core->paths.runtime_dir, lease->token, &own->account.ledger,
			&error) < 0)
		log_about(LOG_WARNING, owner_title(&lease->owner).text, lease->hardware.id,
			  "its hardware counters start from zero again: %s", error.message);
	return own;
}

static void link_probe(struct accounts *accounts, struct probe **slot, struct probe *probe)
{
	if (probe && probe != *slot)
		sampler_hurry(accounts->sampler, probe);
	*slot = probe;
}

static void need_account(struct accounts *accounts, const struct attachment *attachment)
{
	const struct lease *lease = attachment->lease;
	/* A VF can be a shared HCA, and what its PF counts is then no one workload's. */
	const bool own_vf = lease->hardware.is_vf && !lease_is_share(lease);
	struct account_entry *own;
	struct probe *rdma = NULL;

	if (!own_vf && !lease_has_rdma(lease))
		return;
	own = table_find(&accounts->accounts, lease->token);
	if (!own)
		own = open_account(accounts, lease);
	if (!own)
		return;
	own->entry.needed = true;
	own->account.vf_index = lease->hardware.vf_index;
	own->account.netns_inode = attachment->workload->netns.inode;
	if (lease_has_rdma(lease))
		rdma = lease_is_share(lease) ? need_hca_of_share(accounts, lease)
					     : need_port(accounts, attachment);
	link_probe(accounts, &own->account.rdma, rdma);
	link_probe(accounts, &own->account.pf,
		   own_vf ? need_pf(accounts, attachment->device) : NULL);
}

/* Frees what is not needed, and has the rest prove that again. */
static void sweep(struct accounts *accounts, struct table *table, bool remove_files)
{
	for (size_t i = table->count; i-- > 0;) {
		struct entry *entry = table->items[i];

		if (entry->needed) {
			entry->needed = false;
			continue;
		}
		if (table == &accounts->accounts)
			ledger_clear(&((struct account_entry *)entry)->account.ledger);
		else
			sampler_remove(accounts->sampler, &((struct probe_entry *)entry)->probe);
		if (remove_files)
			ledger_remove(accounts->core->paths.runtime_dir, entry->key);
		free(entry);
		ARRAY_REMOVE(table->items, table->count, i);
	}
	if (!table->count)
		pointer_free(&table->items);
}

static void sweep_all(struct accounts *accounts, bool remove_files)
{
	sweep(accounts, &accounts->accounts, remove_files);
	for (enum probe_kind kind = 0; kind < PROBE_KIND_COUNT; kind++)
		sweep(accounts, &accounts->probes[kind], false);
}

void accounts_follow(struct accounts *accounts)
{
	const struct core *core = accounts->core;

	for (size_t i = 0; i < core->device_count; i++) {
		const struct device *device = core->devices[i];
		const struct attachment *attachment = device->attachment;

		if (attachment && attachment_status(attachment) == DEVICE_ATTACHED &&
		    attachment->workload)
			need_account(accounts, attachment);
		if (device_is_hca(device) && device->info.rdma.name[0])
			need_hca(accounts, device);
		if (core->config->metrics_exporter_names && device->pool &&
		    device->info.hardware.is_vf && device->info.pf_ifindex)
			need_pf(accounts, device);
	}
	sweep_all(accounts, true);
}

int accounts_new(struct loop *loop, const struct core *core, const struct sampler_timing *timing,
		 struct accounts **ret)
{
	CLEANUP(accounts_free) struct accounts *accounts = calloc(1, sizeof(*accounts));
	CLEANUP(strv_clear) struct strv tokens = { 0 };
	int r;

	if (!accounts)
		return -ENOMEM;
	accounts->core = core;
	r = sampler_new(loop, timing, on_reading, accounts, &accounts->sampler);
	if (r < 0)
		return r;
	accounts_follow(accounts);
	for (size_t i = 0; i < accounts->accounts.count; i++)
		if (strv_add(&tokens, accounts->accounts.items[i]->key) < 0)
			return -ENOMEM;
	ledgers_retain(core->paths.runtime_dir, &tokens);
	*ret = TAKE_PTR(accounts);
	return 0;
}

void accounts_free(struct accounts **accounts)
{
	if (*accounts) {
		sweep_all(*accounts, false);
		sampler_free(&(*accounts)->sampler);
	}
	pointer_free(accounts);
}

void accounts_note_scrape(struct accounts *accounts)
{
	sampler_note_scrape(accounts->sampler);
}

const struct account *accounts_of_lease(const struct accounts *accounts, const struct lease *lease)
{
	const struct account_entry *own = table_find(&accounts->accounts, lease->token);

	return own ? &own->account : NULL;
}

const struct probe *accounts_fresh_probe(const struct accounts *accounts, enum probe_kind kind,
					 const char *id)
{
	const struct probe_entry *own = table_find(&accounts->probes[kind], id);

	return own && sampler_is_fresh(accounts->sampler, own->probe.read_usec) ? &own->probe
										: NULL;
}

bool accounts_is_fresh(const struct accounts *accounts, const struct account *account,
		       const struct probe *probe)
{
	return probe && probe->read_usec >= account->since_usec &&
	       sampler_is_fresh(accounts->sampler, probe->read_usec);
}

bool accounts_is_failing(const struct accounts *accounts, const struct account *account)
{
	return (account->pf && sampler_is_failing(accounts->sampler, account->pf)) ||
	       (account->rdma && sampler_is_failing(accounts->sampler, account->rdma));
}

bool accounts_pf_counts(const struct probe *pf, enum vf_counter counter)
{
	return entry_of(pf)->counts[counter];
}
