/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/selftest/cases.h"

#include "base/array.h"
#include "base/json.h"
#include "base/text.h"
#include "kernel/pci/vf.h"
#include "model/tuning.h"

/* For a rate that only a pod's request would set. */
#define REQUESTED_RATE_MBPS 100

/* After a bit for each enum vf_setting. */
enum {
	PART_MTU = 1 << VF_SETTING_COUNT,
	PART_MAC = PART_MTU << 1,
	PART_GUID = PART_MAC << 1,
	PART_TUNING = PART_GUID << 1,
	PART_SYSCTLS = PART_TUNING << 1,
	PARTS_ALL = (PART_SYSCTLS << 1) - 1,
	/* A priority and a protocol mean nothing without a tag. */
	PARTS_VLAN = 1 << VF_VLAN | 1 << VF_VLAN_QOS | 1 << VF_VLAN_PROTO,
};

static void test_case_clear(struct test_case *item)
{
	settings_clear(&item->settings);
}

static void add_word(struct test_case *item, const char *key, const char *value)
{
	const size_t used = strlen(item->title);

	text_format(item->title + used, sizeof(item->title) - used, "%s%s%s%s", used ? " " : "",
		    key, value ? "=" : "", value ?: "");
}

static void write_title(struct test_case *item)
{
	const struct settings *settings = &item->settings;
	char mtu[16];

	for (enum vf_setting i = 0; i < VF_SETTING_COUNT; i++)
		if (settings->vf.present[i])
			add_word(item, vf_setting_name(i),
				 vf_value_text(i, settings->vf.value[i]).text);
	TEXT_FORMAT(mtu, "%u", settings->mtu);
	if (settings->mtu)
		add_word(item, "mtu", mtu);
	if (item->with_mac)
		add_word(item, "mac", NULL);
	if (item->with_guid)
		add_word(item, "guid", NULL);
	if (settings->tuning)
		add_word(item, "tuning", NULL);
	if (settings->sysctls.count)
		add_word(item, "sysctls", NULL);
	if (!item->title[0])
		add_word(item, item->changed_inside ? "changed from inside" : "no settings", NULL);
}

static bool has_sysctls(const struct labels *all, const struct labels *some)
{
	for (size_t i = 0; i < some->count; i++) {
		const char *value = labels_get(all, some->items[i].key);

		if (!value || !text_equal(value, some->items[i].value))
			return false;
	}
	return true;
}

static bool is_same_tuning(const struct tuning *a, const struct tuning *b)
{
	if (!a || !b)
		return a == b;
	return memcmp(a->numbers.present, b->numbers.present, sizeof(a->numbers.present)) == 0 &&
	       memcmp(a->numbers.value, b->numbers.value, sizeof(a->numbers.value)) == 0 &&
	       labels_equal(&a->features, &b->features) &&
	       text_equal(a->irq_cpus ?: "", b->irq_cpus ?: "");
}

static bool is_same(const struct test_case *first, const struct test_case *second)
{
	const struct settings *a = &first->settings, *b = &second->settings;

	for (enum vf_setting i = 0; i < VF_SETTING_COUNT; i++)
		if (a->vf.present[i] != b->vf.present[i] ||
		    (i == VF_VLAN ? !settings_vlan(a) != !settings_vlan(b)
				  : settings_vf(a, i) != settings_vf(b, i)))
			return false;
	return a->mtu == b->mtu && first->with_mac == second->with_mac &&
	       first->with_guid == second->with_guid &&
	       first->changed_inside == second->changed_inside &&
	       is_same_tuning(a->tuning, b->tuning) && has_sysctls(&a->sysctls, &b->sysctls) &&
	       has_sysctls(&b->sysctls, &a->sysctls);
}

static int add_parts(struct test_cases *cases, const struct test_case *whole, unsigned parts)
{
	CLEANUP(test_case_clear)
	struct test_case item = { .settings.mtu = parts & PART_MTU ? whole->settings.mtu : 0,
				  .with_mac = (parts & PART_MAC) && whole->with_mac,
				  .with_guid = (parts & PART_GUID) && whole->with_guid,
				  .changed_inside = whole->changed_inside };

	for (enum vf_setting i = 0; i < VF_SETTING_COUNT; i++) {
		item.settings.vf.present[i] = (parts >> i & 1) && whole->settings.vf.present[i];
		item.settings.vf.value[i] = parts >> i & 1 ? whole->settings.vf.value[i] : 0;
	}
	if ((parts & PART_TUNING) && tuning_copy(whole->settings.tuning, &item.settings.tuning) < 0)
		return -ENOMEM;
	/* A trial has no CPUs of its own. */
	if (item.settings.tuning)
		item.settings.tuning->irqs_follow_workload = false;
	for (size_t i = 0; (parts & PART_SYSCTLS) && i < whole->settings.sysctls.count; i++) {
		const struct label *sysctl = &whole->settings.sysctls.items[i];

		/* These could let it take an address from a router, or act as one. */
		if (!text_after(sysctl->key, "ipv6/conf/") &&
		    labels_set(&item.settings.sysctls, sysctl->key, sysctl->value) < 0)
			return -ENOMEM;
	}
	for (size_t i = 0; i < cases->count; i++)
		if (is_same(&cases->items[i], &item))
			return 0;
	write_title(&item);
	return ARRAY_APPEND(cases->items, cases->count, TAKE_STRUCT(item));
}

static void add_requested_rate(struct vf_settings *vf, enum vf_setting setting, uint32_t mbps)
{
	if (vf->present[setting])
		return;
	vf->present[setting] = true;
	vf->value[setting] = mbps;
}

static int add_interface(struct test_cases *cases, const struct json *interface, bool together)
{
	CLEANUP(test_case_clear) struct test_case whole = { 0 };
	const uint32_t *values = whole.settings.vf.value;
	int r = settings_from_json(json_get(interface, "settings"), &whole.settings);

	if (r < 0)
		return r;
	whole.with_mac = json_is_true(json_get(interface, "mac"));
	whole.with_guid = json_is_true(json_get(interface, "guid"));
	if (json_is_true(json_get(interface, "asks_max_tx_rate")))
		add_requested_rate(&whole.settings.vf, VF_MAX_TX_RATE,
				   values[VF_MIN_TX_RATE] + REQUESTED_RATE_MBPS);
	if (json_is_true(json_get(interface, "asks_min_tx_rate")))
		add_requested_rate(&whole.settings.vf, VF_MIN_TX_RATE,
				   values[VF_MAX_TX_RATE] &&
						   values[VF_MAX_TX_RATE] < REQUESTED_RATE_MBPS
					   ? values[VF_MAX_TX_RATE]
					   : REQUESTED_RATE_MBPS);
	if (together)
		return add_parts(cases, &whole, PARTS_ALL);
	for (unsigned part = 1; r == 0 && part <= PART_SYSCTLS; part <<= 1)
		r = add_parts(cases, &whole, part & PARTS_VLAN ? PARTS_VLAN : part);
	return r;
}

int test_cases_make(const struct json *interfaces, const char *pool, struct test_cases *cases)
{
	int r = add_parts(cases, &(struct test_case){ 0 }, 0);

	if (r == 0)
		r = add_parts(cases, &(struct test_case){ .changed_inside = true }, 0);
	for (int together = 0; together < 2; together++)
		for (size_t i = 0; r == 0 && i < json_length(interfaces); i++)
			if (text_equal(json_get_text(json_at(interfaces, i), "pool") ?: "", pool))
				r = add_interface(cases, json_at(interfaces, i), together);
	return r;
}

void test_cases_clear(struct test_cases *cases)
{
	for (size_t i = 0; i < cases->count; i++)
		test_case_clear(&cases->items[i]);
	free(cases->items);
	*cases = (struct test_cases){ 0 };
}
