/* SPDX-License-Identifier: Apache-2.0 */
#include "model/tuning.h"

#include <errno.h>
#include <linux/ethtool_netlink.h>
#include <linux/if_link.h>

#include "base/json.h"
#include "base/text.h"

#define CHANNELS(name, id)                                                                   \
	.group = TUNE_CHANNELS, .key = (name), .attribute = ETHTOOL_A_CHANNELS_##id##_COUNT, \
	.limit = ETHTOOL_A_CHANNELS_##id##_MAX
#define RINGS(name, id) .group = TUNE_RINGS, .key = (name), .attribute = ETHTOOL_A_RINGS_##id
#define COALESCE(name, id) \
	.group = TUNE_COALESCE, .key = (name), .attribute = ETHTOOL_A_COALESCE_##id

/* The keys are ethtool's own words. A GSO or GRO size also sets its IPv4 variant, so that follows.
 */
const struct tunable tunables[] = {
	{ CHANNELS("rx", RX) },
	{ CHANNELS("tx", TX) },
	{ CHANNELS("other", OTHER) },
	{ CHANNELS("combined", COMBINED) },
	{ RINGS("rx", RX), .limit = ETHTOOL_A_RINGS_RX_MAX },
	{ RINGS("rxMini", RX_MINI), .limit = ETHTOOL_A_RINGS_RX_MINI_MAX },
	{ RINGS("rxJumbo", RX_JUMBO), .limit = ETHTOOL_A_RINGS_RX_JUMBO_MAX },
	{ RINGS("tx", TX), .limit = ETHTOOL_A_RINGS_TX_MAX },
	{ RINGS("rxBufLen", RX_BUF_LEN) },
	{ RINGS("cqeSize", CQE_SIZE) },
	{ RINGS("txPush", TX_PUSH), .is_flag = true },
	{ COALESCE("adaptiveRx", USE_ADAPTIVE_RX), .is_flag = true },
	{ COALESCE("rxUsecs", RX_USECS), .adapted_by = ETHTOOL_A_COALESCE_USE_ADAPTIVE_RX },
	{ COALESCE("rxFrames", RX_MAX_FRAMES), .adapted_by = ETHTOOL_A_COALESCE_USE_ADAPTIVE_RX },
	{ COALESCE("rxUsecsIrq", RX_USECS_IRQ) },
	{ COALESCE("rxFramesIrq", RX_MAX_FRAMES_IRQ) },
	{ COALESCE("rxUsecsLow", RX_USECS_LOW) },
	{ COALESCE("rxFramesLow", RX_MAX_FRAMES_LOW) },
	{ COALESCE("rxUsecsHigh", RX_USECS_HIGH) },
	{ COALESCE("rxFramesHigh", RX_MAX_FRAMES_HIGH) },
	{ COALESCE("cqeModeRx", USE_CQE_MODE_RX), .is_flag = true },
	{ COALESCE("adaptiveTx", USE_ADAPTIVE_TX), .is_flag = true },
	{ COALESCE("txUsecs", TX_USECS), .adapted_by = ETHTOOL_A_COALESCE_USE_ADAPTIVE_TX },
	{ COALESCE("txFrames", TX_MAX_FRAMES), .adapted_by = ETHTOOL_A_COALESCE_USE_ADAPTIVE_TX },
	{ COALESCE("txUsecsIrq", TX_USECS_IRQ) },
	{ COALESCE("txFramesIrq", TX_MAX_FRAMES_IRQ) },
	{ COALESCE("txUsecsLow", TX_USECS_LOW) },
	{ COALESCE("txFramesLow", TX_MAX_FRAMES_LOW) },
	{ COALESCE("txUsecsHigh", TX_USECS_HIGH) },
	{ COALESCE("txFramesHigh", TX_MAX_FRAMES_HIGH) },
	{ COALESCE("cqeModeTx", USE_CQE_MODE_TX), .is_flag = true },
	{ COALESCE("statsBlockUsecs", STATS_BLOCK_USECS) },
	{ COALESCE("pktRateLow", PKT_RATE_LOW) },
	{ COALESCE("pktRateHigh", PKT_RATE_HIGH) },
	{ COALESCE("sampleInterval", RATE_SAMPLE_INTERVAL) },
	{ .group = TUNE_LINK, .key = "txQueueLength", .attribute = IFLA_TXQLEN },
	{ .group = TUNE_LINK, .key = "gsoMaxSize", .attribute = IFLA_GSO_MAX_SIZE },
	{ .group = TUNE_LINK, .key = "gsoIpv4MaxSize", .attribute = LINK_GSO_IPV4_MAX_SIZE },
	{ .group = TUNE_LINK, .key = "gsoMaxSegs", .attribute = IFLA_GSO_MAX_SEGS },
	{ .group = TUNE_LINK, .key = "groMaxSize", .attribute = IFLA_GRO_MAX_SIZE },
	{ .group = TUNE_LINK, .key = "groIpv4MaxSize", .attribute = LINK_GRO_IPV4_MAX_SIZE },
};

const char *tunable_group_name(enum tunable_group group)
{
	static const char *const names[] = {
		[TUNE_CHANNELS] = "channels",
		[TUNE_RINGS] = "rings",
		[TUNE_COALESCE] = "coalesce",
		[TUNE_LINK] = "link",
	};

	return names[group];
}

size_t tunable_find(enum tunable_group group, uint16_t attribute)
{
	size_t i = 0;

	while (i < TUNABLE_COUNT &&
	       (tunables[i].group != group || tunables[i].attribute != attribute))
		i++;
	return i;
}

bool tunable_values_have(const struct tunable_values *values, enum tunable_group group)
{
	for (size_t i = 0; i < TUNABLE_COUNT; i++)
		if (values->present[i] && tunables[i].group == group)
			return true;
	return false;
}

void tunable_values_to_json(const struct tunable_values *values, struct json *object)
{
	struct json *groups[TUNE_LINK + 1] = { 0 };

	for (size_t i = 0; i < TUNABLE_COUNT; i++) {
		const enum tunable_group group = tunables[i].group;

		if (!values->present[i])
			continue;
		if (!groups[group])
			groups[group] = json_add_object(object, tunable_group_name(group));
		json_add_u64(groups[group], tunables[i].key, values->value[i]);
	}
}

int tunable_values_from_json(const struct json *object, struct tunable_values *ret)
{
	struct tunable_values values = { 0 };

	for (size_t i = 0; i < TUNABLE_COUNT; i++) {
		const struct json *group = json_get(object, tunable_group_name(tunables[i].group));
		const struct json *value = json_get(group, tunables[i].key);

		values.present[i] = value;
		if (value && json_to_u32(value, &values.value[i]) < 0)
			return -EINVAL;
	}
	*ret = values;
	return 0;
}

int tuning_copy(const struct tuning *source, struct tuning **ret)
{
	CLEANUP(tuning_free) struct tuning *copy = source ? calloc(1, sizeof(*copy)) : NULL;

	if (source) {
		if (!copy || labels_copy(&copy->features, &source->features) < 0 ||
		    text_replace(&copy->irq_cpus, source->irq_cpus) < 0)
			return -ENOMEM;
		copy->numbers = source->numbers;
		copy->irqs_follow_workload = source->irqs_follow_workload;
	}
	*ret = TAKE_PTR(copy);
	return 0;
}

void tuning_to_json(const struct tuning *tuning, struct json *parent, const char *key)
{
	struct json *object;

	if (!tuning)
		return;
	object = json_add_object(parent, key);
	tunable_values_to_json(&tuning->numbers, object);
	json_add_labels(object, "features", &tuning->features);
	json_add_flag(object, "irqs_follow_workload", tuning->irqs_follow_workload);
	json_add_text(object, "irq_cpus", tuning->irq_cpus);
}

int tuning_from_json(const struct json *object, struct tuning **ret)
{
	CLEANUP(tuning_free) struct tuning *tuning = object ? calloc(1, sizeof(*tuning)) : NULL;
	int r = object && !tuning ? -ENOMEM : 0;

	if (tuning) {
		tuning->irqs_follow_workload =
			json_is_true(json_get(object, "irqs_follow_workload"));
		r = tunable_values_from_json(object, &tuning->numbers);
		if (r == 0)
			r = json_to_labels(json_get(object, "features"), &tuning->features);
		if (r == 0)
			r = text_replace(&tuning->irq_cpus, json_get_text(object, "irq_cpus"));
	}
	if (r == 0)
		*ret = TAKE_PTR(tuning);
	return r;
}

void tuning_free(struct tuning **tuning)
{
	if (*tuning) {
		labels_clear(&(*tuning)->features);
		free((*tuning)->irq_cpus);
	}
	pointer_free(tuning);
}
