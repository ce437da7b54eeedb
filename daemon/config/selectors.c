/* SPDX-License-Identifier: Apache-2.0 */
#include "config/sections.h"

#include <ctype.h>

#include "base/array.h"
#include "base/text.h"

/* SR-IOV counts VFs in 16 bits. */
#define VF_INDEX_MAX 65534U
#define HEX_DIGITS "0123456789abcdefABCDEF"

static int add_pci_id(const struct value *value, void *target)
{
	const char *text = value_text(value);
	const char *digits = strncasecmp(text, "0x", 2) == 0 ? text + 2 : text;
	char normal[sizeof("15b3")];
	uint64_t id;

	if ((digits == text && strlen(text) != 4) || text_to_u64(text, 16, UINT16_MAX, &id) < 0)
		return value_expected(value, "four hex digits, such as 15b3 or 0x8086");
	TEXT_FORMAT(normal, "%04x", (unsigned int)id);
	return scalar_append(value, normal, target);
}

/* Takes hex digits, and the separator that must follow them, from the front of the text. */
static bool take_hex(const char **text, size_t max_digits, char separator, uint32_t *ret)
{
	const size_t digits = strspn(*text, HEX_DIGITS);

	if (digits == 0 || digits > max_digits || (*text)[digits] != separator)
		return false;
	*ret = (uint32_t)strtoul(*text, NULL, 16);
	*text += digits + 1;
	return true;
}

static bool normalise_pci_address(const char *text, char normal[PCI_ADDRESS_SIZE])
{
	const bool has_domain = strchr(text, ':') != strrchr(text, ':');
	uint32_t domain = 0, bus, slot, function;

	return (!has_domain || take_hex(&text, 8, ':', &domain)) && take_hex(&text, 2, ':', &bus) &&
	       take_hex(&text, 2, '.', &slot) && take_hex(&text, 1, '\0', &function) && slot < 32 &&
	       function < 8 &&
	       text_format(normal, PCI_ADDRESS_SIZE, "%04x:%02x:%02x.%x", domain, bus, slot,
			   function);
}

static int add_pci_address(const struct value *value, void *target)
{
	char normal[PCI_ADDRESS_SIZE];

	if (!normalise_pci_address(value_text(value), normal))
		return value_expected(value, "a PCI address, such as 0000:41:10.0 or 41:10.0");
	return scalar_append(value, normal, target);
}

static int add_mac_address(const struct value *value, void *target)
{
	struct hwaddr mac;

	if (hwaddr_parse(value_text(value), &mac) < 0 || !hwaddr_is_unicast_mac(&mac))
		return value_expected(value, "a unicast MAC address, such as 02:00:00:00:00:05");
	return scalar_append(value, hwaddr_text(&mac).text, target);
}

static const struct choice link_types[] = {
	{ "ether", 0, CHOICE_LISTED }, { "infiniband", 1, CHOICE_LISTED },
	{ "eth", 0, CHOICE_ALIAS },    { "ethernet", 0, CHOICE_ALIAS },
	{ "ib", 1, CHOICE_ALIAS },     { 0 },
};

static int add_link_type(const struct value *value, void *target)
{
	uint32_t index = 0;
	const int r = scalar_read_choice(value, &index);

	return r < 0 ? r : scalar_append(value, link_types[index].name, target);
}

static bool take_index(const char **text, uint32_t *ret)
{
	const char *start = *text + strspn(*text, " ");
	unsigned long index;
	char *end;

	if (!isdigit((unsigned char)*start))
		return false;
	index = strtoul(start, &end, 10);
	*text = end + strspn(end, " ");
	*ret = (uint32_t)index;
	return index <= VF_INDEX_MAX;
}

static bool take_range(const char **text, struct pf_selector *selector)
{
	if (!take_index(text, &selector->first_vf))
		return false;
	selector->last_vf = selector->first_vf;
	if (**text == '-') {
		++*text;
		if (!take_index(text, &selector->last_vf))
			return false;
	}
	return selector->first_vf <= selector->last_vf && (**text == ',' || !**text);
}

static int add_pf_selector(const struct value *value, const struct pf_selector *selector,
			   struct pf_selectors *selectors)
{
	struct draft *draft = value->draft;
	const struct draft_pf entry = { *selector, draft->pool_count - 1, value->node };

	if (draft->pf_count > VF_INDEX_MAX)
		return value_refuse(value, "too many PFs and ranges; the limit is %u",
				    VF_INDEX_MAX + 1);
	if (ARRAY_APPEND(selectors->items, selectors->count, *selector) < 0 ||
	    ARRAY_APPEND(draft->pfs, draft->pf_count, entry) < 0)
		return error_no_memory(value->error);
	return 0;
}

static int add_ranges(const struct value *value, const char *pf, struct pf_selectors *selectors)
{
	struct pf_selector selector = { .last_vf = UINT32_MAX };
	const char *next = strchr(value_text(value), '#');
	int r = 0;

	TEXT_COPY(selector.pf, pf);
	if (!next)
		return add_pf_selector(value, &selector, selectors);
	while (r == 0 && *next++) {
		if (!take_range(&next, &selector))
			return value_expected(
				value, "VF numbers or rising ranges after '#', such as #0-3,6");
		r = add_pf_selector(value, &selector, selectors);
	}
	return r;
}

/* What comes before the '#'; empty if it is too long to be a PF. */
static void copy_pf(const struct value *value, char pf[PCI_ADDRESS_SIZE])
{
	const char *text = value_text(value);

	if (!text_format(pf, PCI_ADDRESS_SIZE, "%.*s", (int)strcspn(text, "#"), text))
		pf[0] = '\0';
}

static int add_pf_name(const struct value *value, void *target)
{
	char name[PCI_ADDRESS_SIZE];

	copy_pf(value, name);
	/* Without quotes, YAML splits [ens1#0-3,6] at the comma. */
	if (name[0] && !name[strspn(name, "0123456789-")])
		return value_expected(
			value,
			"an interface name; put quotes around a list of ranges, as in \"ens1f0#0-3,6\"");
	if (!link_name_is_valid(name) || strpbrk(name, "*?[,") ||
	    scalar_has_control_character(name))
		return value_expected(
			value,
			"one interface name of up to 15 characters and no glob, such as ens1f0 or \"ens1f0#0-3,6\"");
	return add_ranges(value, name, target);
}

static int add_root_device(const struct value *value, void *target)
{
	char typed[PCI_ADDRESS_SIZE], normal[PCI_ADDRESS_SIZE];

	copy_pf(value, typed);
	if (!normalise_pci_address(typed, normal))
		return value_expected(
			value,
			"the PCI address of a PF, such as 0000:41:00.0 or \"41:00.0#0-3,6\"");
	return add_ranges(value, normal, target);
}

#define LIST(member) .offset = offsetof(struct selectors, member), .each = true

static const struct field fields[] = {
	{ "vendors", add_pci_id, LIST(vendors) },
	{ "devices", add_pci_id, LIST(devices) },
	{ "pfDevices", add_pci_id, LIST(pf_devices) },
	{ "drivers", scalar_add_word, LIST(drivers) },
	{ "pciAddresses", add_pci_address, LIST(pci_addresses) },
	{ "pfNames", add_pf_name, LIST(pf_names) },
	{ "rootDevices", add_root_device, LIST(root_devices) },
	{ "linkTypes", add_link_type, LIST(link_types), .choices = link_types },
	{ "ifNames", scalar_add_word, LIST(if_names) },
	{ "macAddresses", add_mac_address, LIST(mac_addresses) },
	{ 0 },
};

int config_read_selectors(const struct value *value, void *target)
{
	bool selects = false;
	int r = schema_read(value, fields, target);

	for (const struct field *field = fields; r == 0 && field->key; field++) {
		const struct node_pair *pair = node_find(value->node, field->key);

		if (pair && node_length(pair->value) == 0)
			r = draft_warn(value->draft, pair->key,
				       "%s is empty, so it rules out no device", field->key);
		else if (pair)
			selects = true;
	}
	if (r == 0 && !selects)
		return value_refuse(
			value,
			"the pool has no selector; expected at least one, such as pfNames: [ens1f0]");
	return r;
}

void config_clear_selectors(struct selectors *selectors)
{
	strv_clear(&selectors->vendors);
	strv_clear(&selectors->devices);
	strv_clear(&selectors->pf_devices);
	strv_clear(&selectors->drivers);
	strv_clear(&selectors->pci_addresses);
	strv_clear(&selectors->link_types);
	strv_clear(&selectors->if_names);
	strv_clear(&selectors->mac_addresses);
	free(selectors->pf_names.items);
	free(selectors->root_devices.items);
}
