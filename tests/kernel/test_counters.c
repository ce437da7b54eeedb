/* SPDX-License-Identifier: Apache-2.0 */
#include "bpf_rig.h"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/pkt_cls.h>
#include <linux/tcp.h>
#include <linux/virtio_net.h>
#include <netinet/udp.h>
#include <poll.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/strv.h"

#define FOLDER BPF_DIR "/counters/0000:41:10%2E0"
#define UDP4_HEADERS (14 + 20 + 8)
#define UDP6_HEADERS (14 + 40 + 8)
#define TCP4_HEADERS (14 + 20 + 20)
#define TCP6_HEADERS (14 + 40 + 20)
#define VXLAN_HEADERS (UDP4_HEADERS + 8)
#define PATIENCE_MSEC 10000

/* Two connected sockets, one behind each end of the pair. */
struct ends {
	int near;
	int far;
};

static void ends_close(struct ends *ends)
{
	fd_close(&ends->near);
	fd_close(&ends->far);
}

static int make_socket(void *userdata)
{
	const int *kind = userdata;

	return socket(kind[0], kind[1] | SOCK_CLOEXEC, 0);
}

static struct sockaddr_storage address_of(const char *text)
{
	union {
		struct sockaddr_storage any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} address = { 0 };

	address.v4.sin_family = strchr(text, ':') ? AF_INET6 : AF_INET;
	address.v4.sin_port = htons(5000);
	inet_pton(address.v4.sin_family, text,
		  strchr(text, ':') ? (void *)&address.v6.sin6_addr : &address.v4.sin_addr);
	return address.any;
}

static int bound_socket(int netns_fd, int type, const char *text)
{
	const struct timeval patience = { .tv_sec = PATIENCE_MSEC / 1000 };
	const struct sockaddr_storage address = address_of(text);
	int kind[] = { address.ss_family, type };
	const int fd = netns_run(netns_fd, make_socket, kind);
	const uint64_t deadline_usec = clock_now_usec() + PATIENCE_MSEC * USEC_PER_MSEC;

	assert_true(fd >= 0);
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	/* Even without duplicate detection, an IPv6 address becomes usable a moment late. */
	while (bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		assert_true(errno == EADDRNOTAVAIL && clock_pause_before(deadline_usec));
	return fd;
}

static struct ends connect_ends(const struct rig *rig, int netns_fd, int type, const char *near,
				const char *far)
{
	const struct sockaddr_storage to_near = address_of(near), to_far = address_of(far);
	struct ends ends = { bound_socket(netns_fd, type, near),
			     bound_socket(rig->far_fd, type, far) };

	if (type == SOCK_STREAM)
		assert_int_equal(listen(ends.far, 1), 0);
	else
		assert_int_equal(connect(ends.far, (const void *)&to_near, sizeof(to_near)), 0);
	assert_int_equal(connect(ends.near, (const void *)&to_far, sizeof(to_far)), 0);
	if (type == SOCK_STREAM) {
		CLEANUP(fd_close) int listener = ends.far;

		ends.far = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	}
	return ends;
}

/* One send of `size` bytes, which arrives as datagrams of at most `segment` bytes. */
static void send_datagrams(int from, int to, size_t size, int segment)
{
	char bytes[16384] = { 0 };

	assert_int_equal(setsockopt(from, SOL_UDP, UDP_SEGMENT, &segment, sizeof(segment)), 0);
	assert_int_equal(send(from, bytes, size, 0), size);
	while (size > 0) {
		const ssize_t n = recv(to, bytes, sizeof(bytes), 0);

		assert_in_range(n, 1, size);
		size -= n;
	}
}

static struct traffic totals(void)
{
	CLEANUP(counters_close) struct counters counters = COUNTERS_NONE;
	struct traffic traffic = { 0 };

	assert_int_equal(counters_open(BPF_DIR, ID, &counters), 0);
	assert_int_equal(counters_read(&counters, &traffic), 0);
	return traffic;
}

static int try_open(const char *id)
{
	CLEANUP(counters_close) struct counters counters = COUNTERS_NONE;

	return counters_open(BPF_DIR, id, &counters);
}

static void assert_grew(struct traffic before, uint64_t sent, uint64_t sent_bytes,
			uint64_t received, uint64_t received_bytes)
{
	const struct traffic now = totals();

	assert_int_equal(now.transmit_packets - before.transmit_packets, sent);
	assert_int_equal(now.transmit_bytes - before.transmit_bytes, sent_bytes);
	assert_int_equal(now.receive_packets - before.receive_packets, received);
	assert_int_equal(now.receive_bytes - before.receive_bytes, received_bytes);
}

static void assert_counts_once(const struct rig *rig, int netns_fd)
{
	CLEANUP(ends_close)
	struct ends ends = connect_ends(rig, netns_fd, SOCK_DGRAM, "10.0.0.1", "10.0.0.2");
	const struct traffic before = totals();

	for (int i = 0; i < 10; i++)
		send_datagrams(ends.near, ends.far, 100, 0);
	for (int i = 0; i < 7; i++)
		send_datagrams(ends.far, ends.near, 1, 0);
	assert_grew(before, 10, 10 * (UDP4_HEADERS + 100), 7, 7 * (UDP4_HEADERS + 1));
}

static void attach_tcx(struct rig *rig, int netns_fd)
{
	if (counters_attach(REQUEST(ID, netns_fd, DEV_INDEX), &rig->error) < 0)
		fail_msg("%s", rig->error.message);
}

static void attach_clsact(struct rig *rig, int netns_fd)
{
	if (counters_attach_clsact(REQUEST(ID, netns_fd, DEV_INDEX), &rig->error) < 0)
		fail_msg("%s", rig->error.message);
}

static void attach_either(struct rig *rig)
{
	const int r = counters_attach(REQUEST(ID, HOST, DEV_INDEX), &rig->error);

	if (r == -EOPNOTSUPP)
		attach_clsact(rig, HOST);
	else
		assert_int_equal(r, 0);
}

static void move_to_pod(void)
{
	shell("ip link set vf0 netns pod");
	rig_configure("ip -n pod", "vf0", 1, PEER_MAC);
}

static void test_datagrams_count_exactly_from_zero(void **state)
{
	attach_either(*state);
	assert_grew((struct traffic){ 0 }, 0, 0, 0, 0);
	assert_counts_once(*state, HOST);
}

static void assert_udp_segments(struct rig *rig, const char *near, const char *far, int headers,
				int options)
{
	CLEANUP(ends_close) struct ends ends = connect_ends(rig, HOST, SOCK_DGRAM, near, far);
	const struct traffic before = totals();
	const uint8_t padding[16] = { 0, 1, 0x1e, 12 }; /* an option that is to be skipped */

	if (options)
		assert_int_equal(setsockopt(ends.near, SOL_IPV6, IPV6_DSTOPTS, padding, options),
				 0);
	send_datagrams(ends.near, ends.far, 10500, 1000);
	send_datagrams(ends.far, ends.near, 4000, 500);
	assert_grew(before, 11, 10500 + 11 * (headers + options), 8, 4000 + 8 * headers);
}

static void test_udp_batches_count_as_their_datagrams(void **state)
{
	attach_either(*state);
	assert_udp_segments(*state, "10.0.0.1", "10.0.0.2", UDP4_HEADERS, 0);
	assert_udp_segments(*state, "fd00::1", "fd00::2", UDP6_HEADERS, 0);
	assert_udp_segments(*state, "fd00::1", "fd00::2", UDP6_HEADERS, 16);
}

static struct tcp_info info_of(int fd)
{
	struct tcp_info info = { 0 };
	socklen_t size = sizeof(info);

	assert_int_equal(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size), 0);
	return info;
}

static void pump(int from, int to, size_t size)
{
	CLEANUP(pointer_free) char *bytes = calloc(1, size);

	for (size_t sent = 0, got = 0; got < size;) {
		struct pollfd ready[] = { { from, sent < size ? POLLOUT : 0, 0 },
					  { to, POLLIN, 0 } };
		ssize_t n;

		assert_true(poll(ready, 2, PATIENCE_MSEC) > 0);
		n = sent < size ? send(from, bytes, size - sent, MSG_DONTWAIT) : 0;
		sent += n > 0 ? n : 0;
		n = recv(to, bytes, size, MSG_DONTWAIT);
		got += n > 0 ? n : 0;
	}
}

/* TCP's own accounts are the judge. Only a SYN and a SACK have other options than timestamps. */
static void assert_bulk_tcp(struct rig *rig, const char *near, const char *far, int headers)
{
	const uint64_t deadline_usec = clock_now_usec() + PATIENCE_MSEC * USEC_PER_MSEC;
	CLEANUP(ends_close) struct ends ends = { -1, -1 };
	struct tcp_info near_start, far_start, near_end, far_end;
	struct traffic before;
	uint64_t sent, received;

	shell("ip netns exec far sysctl -qw net.ipv4.tcp_sack=0");
	ends = connect_ends(rig, HOST, SOCK_STREAM, near, far);
	near_start = info_of(ends.near), far_start = info_of(ends.far);
	if (near_start.tcpi_options & TCPI_OPT_TIMESTAMPS)
		headers += 12;
	before = totals();
	pump(ends.near, ends.far, 8 << 20);
	pump(ends.far, ends.near, 5 << 20);
	while (info_of(ends.near).tcpi_unacked || info_of(ends.far).tcpi_unacked)
		assert_true(clock_pause_before(deadline_usec));

	near_end = info_of(ends.near), far_end = info_of(ends.far);
	sent = near_end.tcpi_segs_out - near_start.tcpi_segs_out;
	received = far_end.tcpi_segs_out - far_start.tcpi_segs_out;
	assert_true(sent > (8 << 20) / 1500);
	assert_grew(before, sent, near_end.tcpi_bytes_sent + sent * headers, received,
		    far_end.tcpi_bytes_sent + received * headers);
	/* A reset leaves nothing behind that could speak during the next test. */
	setsockopt(ends.near, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
		   sizeof(struct linger));
}

static void test_bulk_tcp_counts_as_its_segments(void **state)
{
	attach_either(*state);
	assert_bulk_tcp(*state, "10.0.0.1", "10.0.0.2", TCP4_HEADERS);
	assert_bulk_tcp(*state, "fd00::1", "fd00::2", TCP6_HEADERS);
}

static void test_gro_packets_count_as_their_segments(void **state)
{
	attach_either(*state);
	/* veth merges only what its peer could not send in one piece. */
	shell("ip netns exec far ethtool -K peer tso off >/dev/null && ethtool -K vf0 gro on");
	/* More in flight would overflow veth's ring, where packets are lost before they count. */
	shell("ip netns exec far sysctl -qw net.ipv4.tcp_wmem='4096 65536 65536'");
	assert_bulk_tcp(*state, "10.0.0.1", "10.0.0.2", TCP4_HEADERS);
}

static void test_packets_over_64_kib_count_as_their_segments(void **state)
{
	if (system("ip link set vf0 gso_max_size 180000 2>/dev/null") != 0) {
		print_message("this kernel or iproute2 has no BIG TCP\n");
		skip();
	}
	attach_either(*state);
	shell("ip -n far link set peer gso_max_size 180000");
	assert_bulk_tcp(*state, "fd00::1", "fd00::2", TCP6_HEADERS);
}

static void test_tunnelled_segments_count_with_both_sets_of_headers(void **state)
{
	const char *tunnel = "type vxlan id 1 dstport 4789 remote";

	shell("ip link add vx address " DEV_MAC
	      " mtu 1400 %s 10.0.0.2 && ip -n far link add vx address " PEER_MAC
	      " mtu 1400 %s 10.0.0.1",
	      tunnel, tunnel);
	shell("set -e; n=1; for ip in ip 'ip -n far'; do $ip link set vx addrgenmode none; "
	      "$ip link set vx multicast off up; $ip addr add 10.0.1.$n/24 dev vx; n=$((3 - n)); "
	      "$ip neigh add 10.0.1.$n lladdr 02:00:00:00:00:0$n dev vx; done");
	attach_either(*state);
	assert_bulk_tcp(*state, "10.0.1.1", "10.0.1.2", VXLAN_HEADERS + TCP4_HEADERS);
	shell("ip link del vx");
}

/* Sends a TCP frame with VLAN tags as a guest would: with a segment size but no count. */
static void send_tagged(int netns_fd, int ifindex, int tags, size_t payload, uint16_t segment)
{
	const struct sockaddr_ll to = { .sll_family = AF_PACKET, .sll_ifindex = ifindex };
	const size_t ip = 14 + 4 * tags, size = ip + 40 + payload;
	int kind[] = { AF_PACKET, SOCK_RAW };
	CLEANUP(fd_close) int fd = netns_run(netns_fd, make_socket, kind);
	struct {
		struct virtio_net_hdr virtio;
		uint8_t frame[8192];
	} packet = { .frame = { 2, 0, 0, 0, 0, 9, 2, 0, 0, 0, 0, 8 } };

	if (segment)
		packet.virtio = (struct virtio_net_hdr){ .flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
							 .gso_type = VIRTIO_NET_HDR_GSO_TCPV4,
							 .gso_size = segment,
							 .hdr_len = ip + 40,
							 .csum_start = ip + 20,
							 .csum_offset = 16 };
	for (int i = 0; i < tags; i++)
		memcpy(packet.frame + 12 + 4 * i, (uint8_t[]){ 0x81, 0, 0, 5 }, 4);
	memcpy(packet.frame + ip - 2,
	       (uint8_t[]){ 8, 0, 0x45, 0, (size - ip) >> 8, size - ip, 0, 0, 0, 0, 64,
			    IPPROTO_TCP },
	       12);
	packet.frame[ip + 20 + 12] = 5 << 4;
	assert_int_equal(setsockopt(fd, SOL_PACKET, PACKET_VNET_HDR, &(int){ 1 }, sizeof(int)), 0);
	assert_true(sendto(fd, &packet, sizeof(packet.virtio) + size, 0, (const void *)&to,
			   sizeof(to)) > 0);
}

static void test_tagged_and_untrusted_frames_count_alike_both_ways(void **state)
{
	const uint64_t deadline_usec = clock_now_usec() + PATIENCE_MSEC * USEC_PER_MSEC;
	struct rig *rig = *state;

	attach_either(rig);
	for (int tags = 0; tags <= 2; tags++) {
		const uint64_t bytes = 100 + 4500 + 6 * (TCP4_HEADERS + 4 * tags);
		const struct traffic before = totals();

		send_tagged(HOST, DEV_INDEX, tags, 100, 0);
		send_tagged(HOST, DEV_INDEX, tags, 4500, 1000);
		send_tagged(rig->far_fd, PEER_INDEX, tags, 100, 0);
		send_tagged(rig->far_fd, PEER_INDEX, tags, 4500, 1000);
		while (totals().receive_bytes < before.receive_bytes + bytes &&
		       clock_pause_before(deadline_usec))
			continue;
		assert_grew(before, 6, bytes, 6, bytes);
	}
}

static void test_attaching_again_changes_nothing_and_leaves_nothing_open(void **state)
{
	const size_t descriptors = rig_descriptor_count();
	uint32_t link_id;

	rig_need_tcx();
	attach_tcx(*state, HOST);
	link_id = rig_chain(DEV_INDEX, TC_SIDE_EGRESS).link_ids[0];
	attach_tcx(*state, HOST);
	assert_int_equal(rig_chain(DEV_INDEX, TC_SIDE_EGRESS).link_ids[0], link_id);
	assert_int_equal(rig_descriptor_count(), descriptors);
	assert_counts_once(*state, HOST);
}

static void test_counting_goes_on_across_a_move(void **state)
{
	struct rig *rig = *state;

	rig_need_tcx();
	attach_tcx(rig, HOST);
	assert_counts_once(rig, HOST);
	move_to_pod();
	assert_counts_once(rig, rig->pod_fd);
	attach_tcx(rig, rig->pod_fd);
	assert_counts_once(rig, rig->pod_fd);
	assert_int_equal(totals().transmit_packets, 30);
}

static void test_totals_carry_on_to_a_recreated_link(void **state)
{
	rig_need_tcx();
	attach_tcx(*state, HOST);
	assert_counts_once(*state, HOST);
	shell("ip link del vf0");
	rig_add_pair();
	attach_tcx(*state, HOST);
	assert_counts_once(*state, HOST);
	assert_int_equal(totals().transmit_packets, 20);
}

static void test_the_same_ifindex_in_another_namespace_is_another_link(void **state)
{
	struct rig *rig = *state;

	rig_need_tcx();
	shell("ip -n pod link add twin index %d type veth", DEV_INDEX);
	attach_tcx(rig, HOST);
	assert_counts_once(rig, HOST);
	attach_tcx(rig, rig->pod_fd);
	assert_int_equal(rig_chain(DEV_INDEX, TC_SIDE_INGRESS).count, 0);
	attach_tcx(rig, HOST);
	assert_counts_once(rig, HOST);
	assert_int_equal(totals().transmit_packets, 20);
}

static void test_counters_run_first_and_let_the_next_program_run(void **state)
{
	CLEANUP(fd_close) int drop = rig_load(BPF_PROG_TYPE_SCHED_CLS, "drop", TC_ACT_SHOT);
	CLEANUP(ends_close)
	struct ends ends = connect_ends(*state, HOST, SOCK_DGRAM, "10.0.0.1", "10.0.0.2");
	CLEANUP(fd_close) int link_fd = -1;

	rig_need_tcx();
	link_fd = tcx_link_first(DEV_INDEX, TC_SIDE_EGRESS, drop);
	assert_true(link_fd >= 0);
	attach_tcx(*state, HOST);
	setsockopt(ends.near, SOL_IP, IP_RECVERR, &(int){ 1 }, sizeof(int));
	assert_int_equal(send(ends.near, "x", 1, 0), -1);
	assert_int_equal(errno, ENOBUFS);
	assert_grew((struct traffic){ 0 }, 1, UDP4_HEADERS + 1, 0, 0);
}

static void test_half_made_folders_are_completed(void **state)
{
	const char *const lease_error[] = {
		"rm egress",
		"rm ingress egress",
		"rm map",
		"rm details",
		"rm stamp",
		"ln -sfn nonsense stamp",
		"rm *",
		"rm map && bpftool map create $PWD/map type array key 4 value 8 entries 1 name other",
	};

	rig_need_tcx();
	attach_tcx(*state, HOST);
	for (size_t i = 0; i < ARRAY_SIZE(lease_error); i++) {
		const uint64_t deadline_usec = clock_now_usec() + PATIENCE_MSEC * USEC_PER_MSEC;

		shell("cd %s && %s", FOLDER, lease_error[i]);
		/* The kernel takes a moment to detach a link that lost its pin. */
		while (!file_exists("%s/egress", FOLDER) &&
		       rig_chain(DEV_INDEX, TC_SIDE_EGRESS).count +
				       rig_chain(DEV_INDEX, TC_SIDE_INGRESS).count >
			       file_exists("%s/ingress", FOLDER))
			assert_true(clock_pause_before(deadline_usec));
		attach_tcx(*state, HOST);
		assert_int_equal(rig_chain(DEV_INDEX, TC_SIDE_EGRESS).count, 1);
		assert_counts_once(*state, HOST);
	}
}

static void test_removal_detaches_at_once_and_can_be_repeated(void **state)
{
	CLEANUP(fd_close) int held = -1;

	rig_need_tcx();
	attach_tcx(*state, HOST);
	held = bpf_obj_get(FOLDER "/ingress");
	assert_true(held >= 0);
	assert_int_equal(counters_remove(BPF_DIR, ID), 0);
	assert_int_equal(rig_chain(DEV_INDEX, TC_SIDE_INGRESS).count, 0);
	assert_int_equal(rig_chain(DEV_INDEX, TC_SIDE_EGRESS).count, 0);
	assert_false(file_exists("%s", FOLDER));
	assert_int_equal(try_open(ID), -ENOENT);
	assert_int_equal(counters_remove(BPF_DIR, ID), 0);
}

static void test_odd_ids_stay_apart_and_are_retained_by_name(void **state)
{
	const char *const ids[] = { "a.b", "a%2Eb", "a_b", "\xff\x01*", "..x", "%" };
	CLEANUP(strv_clear) struct strv kept = { 0 };
	struct rig *rig = *state;

	assert_int_equal(counters_retain(BPF_DIR, &kept), 0);
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		assert_int_equal(
			counters_attach_clsact(REQUEST(ids[i], HOST, DEV_INDEX), &rig->error), 0);
		if (i % 2)
			assert_int_equal(strv_add(&kept, ids[i]), 0);
	}
	assert_int_equal(counters_retain(BPF_DIR, &kept), 0);
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		assert_int_equal(try_open(ids[i]), i % 2 ? 0 : -ENOENT);
}

static void test_clsact_never_counts_twice(void **state)
{
	const size_t descriptors = rig_descriptor_count();
	struct rig *rig = *state;

	attach_clsact(rig, HOST);
	attach_clsact(rig, HOST);
	assert_counts_once(rig, HOST);
	move_to_pod();
	attach_clsact(rig, rig->pod_fd);
	assert_counts_once(rig, rig->pod_fd);
	assert_int_equal(totals().transmit_packets, 20);

	assert_int_equal(counters_remove(BPF_DIR, ID), 0);
	attach_clsact(rig, rig->pod_fd);
	assert_counts_once(rig, rig->pod_fd);
	assert_int_equal(rig_descriptor_count(), descriptors);
}

static void test_a_filter_that_is_removed_is_noticed_and_put_back(void **state)
{
	CLEANUP(counters_close) struct counters counters = COUNTERS_NONE;
	const uint64_t deadline_usec = clock_now_usec() + 30 * USEC_PER_SEC;
	struct rig *rig = *state;

	attach_clsact(rig, HOST);
	assert_int_equal(counters_open(BPF_DIR, ID, &counters), 0);
	assert_false(counters_have_stopped(&counters));
	shell("tc filter del dev vf0 egress");
	while (!counters_have_stopped(&counters))
		assert_true(clock_pause_before(deadline_usec));

	attach_clsact(rig, HOST);
	counters_close(&counters);
	assert_int_equal(counters_open(BPF_DIR, ID, &counters), 0);
	assert_false(counters_have_stopped(&counters));
	assert_counts_once(rig, HOST);
}

static void test_changing_between_tcx_and_clsact_never_counts_twice(void **state)
{
	rig_need_tcx();
	attach_tcx(*state, HOST);
	attach_clsact(*state, HOST);
	assert_counts_once(*state, HOST);
	attach_tcx(*state, HOST);
	assert_counts_once(*state, HOST);
}

static void test_an_ingress_qdisc_is_refused_rather_than_miscounted(void **state)
{
	struct rig *rig = *state;

	shell("tc qdisc add dev vf0 ingress");
	assert_int_equal(counters_attach_clsact(REQUEST(ID, HOST, DEV_INDEX), &rig->error), -EBUSY);
	assert_contains(rig->error.message, "ingress qdisc");
}

static void test_a_missing_link_gets_no_instance(void **state)
{
	struct rig *rig = *state;

	rig_need_tcx();
	assert_int_equal(counters_attach(REQUEST(ID, HOST, 9999), &rig->error), -ENODEV);
	assert_int_equal(try_open(ID), -ENOENT);
}

static void test_a_directory_off_bpffs_is_refused_with_advice(void **state)
{
	struct error error;

	(void)state;
	assert_int_equal(counters_prepare("/run/not/bpf", &error), -EMEDIUMTYPE);
	assert_contains(error.message, "mount -t bpf");
	assert_false(file_exists("/run/not"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_datagrams_count_exactly_from_zero),
		RIG_TEST(test_udp_batches_count_as_their_datagrams),
		RIG_TEST(test_bulk_tcp_counts_as_its_segments),
		RIG_TEST(test_gro_packets_count_as_their_segments),
		RIG_TEST(test_packets_over_64_kib_count_as_their_segments),
		RIG_TEST(test_tunnelled_segments_count_with_both_sets_of_headers),
		RIG_TEST(test_tagged_and_untrusted_frames_count_alike_both_ways),
		RIG_TEST(test_attaching_again_changes_nothing_and_leaves_nothing_open),
		RIG_TEST(test_counting_goes_on_across_a_move),
		RIG_TEST(test_totals_carry_on_to_a_recreated_link),
		RIG_TEST(test_the_same_ifindex_in_another_namespace_is_another_link),
		RIG_TEST(test_counters_run_first_and_let_the_next_program_run),
		RIG_TEST(test_half_made_folders_are_completed),
		RIG_TEST(test_removal_detaches_at_once_and_can_be_repeated),
		RIG_TEST(test_odd_ids_stay_apart_and_are_retained_by_name),
		RIG_TEST(test_clsact_never_counts_twice),
		RIG_TEST(test_a_filter_that_is_removed_is_noticed_and_put_back),
		RIG_TEST(test_changing_between_tcx_and_clsact_never_counts_twice),
		RIG_TEST(test_an_ingress_qdisc_is_refused_rather_than_miscounted),
		RIG_TEST(test_a_missing_link_gets_no_instance),
		cmocka_unit_test(test_a_directory_off_bpffs_is_refused_with_advice),
	};

	return cmocka_run_group_tests(tests, rig_need_sandbox, NULL);
}
