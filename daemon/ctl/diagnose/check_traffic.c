/* SPDX-License-Identifier: Apache-2.0 */
/* An interface's drops, and its rate limit. */
#include "base/array.h"
#include "base/json.h"
#include "base/text.h"
#include "ctl/diagnose/checks.h"

#define DROPS_SHOWN 3
#define LIMIT_REACHED 0.9

/* By the start of the kernel's reason. Those without advice are no loss. */
static const struct {
	const char *reason;
	const char *advice;
} advice[] = {
	{ "OTHERHOST", NULL },
	{ "TCP_OLD_", NULL },
	{ "TCP_OFOMERGE", NULL },
	{ "IPV6DISABLED", NULL },
	{ "UNHANDLED_PROTO", NULL },
	{ "NO_SOCKET",
	  "nothing listens on the port that a peer sends to; start it, or correct the peer" },
	{ "SOCKET_RCVBUFF",
	  "the program reads too slowly; give it more CPU or a larger receive buffer" },
	{ "SOCKET_BACKLOG",
	  "the program reads too slowly; give it more CPU or a larger receive buffer" },
	{ "NEIGH_",
	  "a peer does not answer ARP or neighbour discovery; check its address and the VLAN" },
	{ "IP_RPFILTER",
	  "replies would leave by another interface; set sourceRouting: true or add a route" },
	{ "IP_INNOROUTES",
	  "packets come for an address that it does not have; check the peers' routes" },
	{ "IP_INADDRERRORS",
	  "packets come for an address that it does not have; check the peers' routes" },
	{ "PKT_TOO_BIG", "give every host and switch on the path the same MTU" },
	{ "NETFILTER_DROP", "look at the firewall rules in the workload" },
	{ "QDISC_", "it sends faster than the link takes; look at maxTxRate and txQueueLength" },
	{ "FULL_RING", "it sends faster than the link takes; look at maxTxRate and the rings" },
	{ "CPU_BACKLOG",
	  "a CPU cannot keep up; spread the interrupts, or raise netdev_max_backlog" },
	{ "", "run tcpdump on it in the workload to see which packets these are" },
};

static const char *advice_for(const char *reason)
{
	size_t i = 0;

	while (!text_after(reason, advice[i].reason))
		i++;
	return advice[i].advice;
}

/* A healthy link has drops without a reason too, such as its peers' IPv6 multicast. */
static uint64_t rise_of(const struct diagnosis *diagnosis, const struct point *point)
{
	return text_after(point->detail, "NOT_SPECIFIED") ? 0 : diagnosis_rise(diagnosis, point);
}

static bool is_worse(const struct diagnosis *diagnosis, const struct point *a,
		     const struct point *b)
{
	const uint64_t first = rise_of(diagnosis, a), second = rise_of(diagnosis, b);

	if (first != second)
		return first > second;
	return a->value != b->value ? a->value > b->value : a < b;
}

static enum gravity gravity_of(const struct diagnosis *diagnosis, const struct point *point)
{
	return rise_of(diagnosis, point) > 0 ? GRAVITY_WARNING : GRAVITY_NOTE;
}

static void check_kernel_drops(struct diagnosis *diagnosis)
{
	const struct point *shown = NULL;

	for (size_t i = 0; i < DROPS_SHOWN; i++) {
		const struct point *worst = NULL;

		SERIES_EACH(point, &diagnosis->now, "drops_total", diagnosis->device) {
			if (point->value > 0 && advice_for(point->detail) &&
			    (!shown || is_worse(diagnosis, shown, point)) &&
			    (!worst || is_worse(diagnosis, point, worst)))
				worst = point;
		}
		if (!worst)
			return;
		diagnosis_find(diagnosis, gravity_of(diagnosis, worst), "drops",
			       "the kernel dropped a packet as %s %s", worst->detail,
			       diagnosis_tally(diagnosis, worst).text);
		diagnosis_advise(diagnosis, "%s", advice_for(worst->detail));
		shown = worst;
	}
}

static void check_card_drops(struct diagnosis *diagnosis, const char *name, const char *packet,
			     const char *fix)
{
	const struct point *point = series_next(&diagnosis->now, NULL, name, diagnosis->device);

	if (!point || !point->value)
		return;
	diagnosis_find(diagnosis, gravity_of(diagnosis, point), "drops", "the card dropped %s %s",
		       packet, diagnosis_tally(diagnosis, point).text);
	diagnosis_advise(diagnosis, "%s", fix);
}

/* By eBPF's count alone, since the card's is read at other times than it is scraped. */
static void check_rate(struct diagnosis *diagnosis)
{
	const struct series *now = &diagnosis->now;
	const struct point *limit =
		series_next(now, NULL, "transmit_limit_bytes_per_second", diagnosis->device);
	const struct point *sent =
		series_next(now, NULL, "transmit_bytes_total", diagnosis->device);

	if (!limit || !sent ||
	    (double)diagnosis_rise(diagnosis, sent) <=
		    LIMIT_REACHED * (double)limit->value * diagnosis->seconds)
		return;
	diagnosis_find(diagnosis, GRAVITY_WARNING, "rate", "it sends at its limit of %.0f Mbit/s",
		       (double)limit->value * 8 / 1e6);
	diagnosis_advise(diagnosis, "raise maxTxRate in the policy %s, if it should send more",
			 diagnosis_text(diagnosis->interface, "policy"));
}

void diagnose_traffic(struct diagnosis *diagnosis)
{
	const struct series *now = &diagnosis->now;

	if (diagnosis->no_series)
		return;
	if (json_get(diagnosis->live, "up") &&
	    (diagnosis->no_btf ||
	     !series_next(now, NULL, "receive_packets_total", diagnosis->device)))
		diagnosis_skip(diagnosis, "the kernel's drops",
			       "eBPF does not count it; see 'vfplugctl doctor'");
	if (series_next(now, NULL, "attachment_unreadable", diagnosis->device))
		diagnosis_skip(diagnosis, "the card's counters", "its driver fails or hangs");
	check_kernel_drops(diagnosis);
	check_card_drops(diagnosis, "hw_receive_dropped_total", "a packet for it",
			 "its receive rings run full; enlarge them, or give it more CPU");
	check_card_drops(diagnosis, "hw_transmit_dropped_total", "a packet from it",
			 "spoofChk drops what has another MAC or VLAN than the policy's");
	check_rate(diagnosis);
}
