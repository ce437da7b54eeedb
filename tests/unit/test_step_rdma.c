/* SPDX-License-Identifier: Apache-2.0 */
/* The RDMA steps on a constructed InfiniBand VF, which stands in for the kernel's modules and for
 * the steps that deal with its link. */
#include "kernel/pci/vf_guid.h"
#include "unit.h"

#include <fcntl.h>
#include <net/if_arp.h>

#include "attach/guids.h"
#include "attach/locate.h"
#include "attach/provision.h"
#include "attach/rebind.h"
#include "attach/steps.h"
#include "base/clock.h"
#include "base/text.h"
#include "kernel/netlink/netlink.h"
#include "kernel/pci/pci.h"
#include "kernel/rdma/rdma_sysfs.h"
#include "store/lease_file.h"

#define POD_FD 70
#define HOST_FD 71
#define PCI "0000:3b:00.2"
#define OTHER_PCI "0000:3b:00.3"
#define OLD_GUID UINT64_C(0x0002c90300a1b2c3)
#define NEW_GUID UINT64_C(0x0200000000001001)

struct netlink {
	bool in_pod;
};

static struct netlink host, pod = { .in_pod = true };
static struct {
	uint16_t type;
	struct link link;
	struct rdma_device rdma;
	bool link_in_pod, rdma_in_pod;
	bool link_follows_rdma; /* as newer kernels have it; older ones make it on the host */
	struct vf_guids at_pf;
	struct hwaddr admin_mac;
	uint64_t active_usec;
	uint64_t gid_usec;
	int lock; /* the last descriptor of the RDMA lock */
} card;
/* Another VF's device on the host, if it has a name, and the name in its lease, if it has one. */
static struct rdma_device other;
static const char *other_leased_as;
static struct baseline baseline;
static struct lease leased;
static struct lease_op job;
static struct error failure;
static uint64_t now_usec;

uint64_t clock_now_usec(void)
{
	return now_usec;
}

bool clock_pause_before(uint64_t deadline_usec)
{
	now_usec += 100 * USEC_PER_MSEC;
	return now_usec < deadline_usec;
}

static void make_link_anew(bool in_pod)
{
	card.link = (struct link){ .ifindex = card.link.ifindex + 1, .name = "ib0", .mtu = 2044 };
	card.link_in_pod = in_pod;
}

int rdma_mode_read(enum rdma_mode *ret, struct error *error)
{
	(void)error;
	*ret = RDMA_EXCLUSIVE;
	return 0;
}

int rdma_list(int netns_fd, struct rdma_devices *ret, struct error *error)
{
	static struct rdma_device seen[2];

	(void)error;
	seen[0] = card.rdma;
	if (netns_fd >= 0)
		seen[0].pci[0] = '\0';
	*ret = (struct rdma_devices){ seen, card.rdma_in_pod == (netns_fd == POD_FD) };
	if (netns_fd < 0 && other.name[0])
		seen[ret->count++] = other;
	return 0;
}

void rdma_devices_clear(struct rdma_devices *devices)
{
	(void)devices;
}

int rdma_move(int netns_fd, uint32_t index, int target_netns_fd, struct error *error)
{
	(void)error;
	assert_true(index == card.rdma.index && card.rdma_in_pod == (netns_fd == POD_FD));
	assert_true(job.rdma_lock >= 0);
	card.rdma_in_pod = target_netns_fd == POD_FD;
	make_link_anew(card.link_follows_rdma && card.rdma_in_pod);
	return 0;
}

int rdma_rename(int netns_fd, uint32_t index, const char *name, struct error *error)
{
	struct rdma_device *device = index == other.index ? &other : &card.rdma;

	assert_true(index == device->index && card.rdma_in_pod == (netns_fd == POD_FD));
	assert_true(fcntl(card.lock, F_GETFD) >= 0);
	if (text_equal(name, device == &other ? card.rdma.name : other.name))
		return error_set(error, -EEXIST, "File exists");
	TEXT_COPY(device->name, name);
	return 0;
}

bool rdma_sysfs_may_have_device(const char *sysfs, const char *address)
{
	(void)sysfs, (void)address;
	return true;
}

int verbs_probe(int netns_fd, const struct rdma_device *device, int ifindex, struct verbs_port *ret,
		struct error *error)
{
	(void)netns_fd, (void)device, (void)ifindex, (void)error;
	*ret = (struct verbs_port){ .roce = card.type == ARPHRD_ETHER };
	TEXT_COPY(ret->state, now_usec < card.active_usec ? "init" : VERBS_ACTIVE);
	return now_usec < card.gid_usec ? 0 : strv_add(&ret->gids, "::ffff:192.0.2.1");
}

void verbs_port_clear(struct verbs_port *port)
{
	strv_clear(&port->gids);
}

int vf_guids_write(const struct vf *vf, const struct vf_guids *guids, struct error *error)
{
	(void)vf, (void)error;
	card.at_pf = *guids;
	return 0;
}

int vf_guids_read(const struct vf *vf, struct vf_guids *ret, struct error *error)
{
	(void)vf, (void)error;
	*ret = card.at_pf;
	ret->present = card.type == ARPHRD_INFINIBAND;
	return 0;
}

int vf_assign_mac(const struct vf *vf, int ifindex, const struct hwaddr *mac, struct error *error)
{
	(void)vf, (void)ifindex, (void)error;
	card.admin_mac = *mac;
	return 0;
}

/* As mlx5 does, it takes its GUID from the PF, and the next free name. */
int pci_rebind(const char *address, const char *driver, struct error *error)
{
	(void)address, (void)driver, (void)error;
	assert_true(fcntl(card.lock, F_GETFD) >= 0);
	card.rdma.node_guid = card.type == ARPHRD_ETHER ? card.admin_mac.bytes[0] : card.at_pf.node;
	TEXT_FORMAT(card.rdma.name, "mlx5_%u", ++card.rdma.index);
	make_link_anew(false);
	return 0;
}

int scan_one(const char *id, struct device_info *ret, struct error *error)
{
	(void)id, (void)error;
	*ret = (struct device_info){ .ifindex = card.link.ifindex,
				     .hardware = { .pci = PCI, .link_type = card.type } };
	return 0;
}

int scan_add_rdma(struct device_info *devices, size_t count, struct error *error)
{
	(void)count, (void)error;
	devices->rdma = card.rdma;
	return 0;
}

int link_get(struct netlink *netlink, int ifindex, struct link *ret, struct error *error)
{
	if (netlink->in_pod != card.link_in_pod || ifindex != card.link.ifindex)
		return error_set(error, -ENODEV, "no such link");
	*ret = card.link;
	return 0;
}

int link_rename(struct netlink *netlink, int ifindex, const char *name, struct error *error)
{
	const int r = link_get(netlink, ifindex, &job.link, error);

	TEXT_COPY(card.link.name, name);
	return r;
}

void link_clear(struct link *link)
{
	(void)link;
}

int netlink_open(int netns_fd, int protocol, struct netlink **ret)
{
	(void)netns_fd, (void)protocol;
	*ret = &host;
	return 0;
}

void netlink_free(struct netlink **netlink)
{
	(void)netlink;
}

static int locate(struct netlink *netlink, struct error *error)
{
	const int r = link_get(netlink, card.link.ifindex, &job.link, error);

	job.at = r == 0 ? netlink : NULL;
	return r;
}

int locate_in_pod(struct lease_op *op, struct error *error)
{
	return locate(op->pod, error);
}

int locate_on_host(struct lease_op *op, struct error *error)
{
	return locate(op->host, error);
}

int locate_after_rebind(struct lease_op *op, struct error *error)
{
	op->rebound = true;
	rebind_driver(op->paths, &(struct hardware){ .pci = PCI }, baseline.rdma_name, error);
	return locate_on_host(op, error);
}

int locate_wait_for_link(const char *id, struct device_info *ret, struct error *error)
{
	return scan_one(id, ret, error);
}

int pf_lock(const struct paths *paths, const char *pf_pci, struct error *error)
{
	const int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);

	(void)paths, (void)error;
	card.lock = text_equal(pf_pci, RDMA_LOCK) ? fd : -1;
	return fd;
}

struct vf lease_op_vf(const struct lease_op *op)
{
	return (struct vf){ .host = op->host };
}

int lease_file_load(const char *runtime_dir, const char *boot_id,
		    int (*callback)(struct lease_file_entry *entry, void *userdata), void *userdata,
		    struct error *error)
{
	struct baseline its_baseline = { 0 };
	struct lease lease = { .hardware.pci = OTHER_PCI, .baseline = &its_baseline };

	(void)runtime_dir, (void)error;
	assert_null(boot_id);
	if (!other_leased_as)
		return 0;
	TEXT_COPY(its_baseline.rdma_name, other_leased_as);
	return callback(&(struct lease_file_entry){ .lease = &lease }, userdata);
}

/* No test gets to these. They keep the real modules above out of the link. */
#define UNREACHED(error, ...) \
	((void)(const void *[]){ __VA_ARGS__ }, error_set(error, -ENOSYS, "unreached"))

int lease_file_save(const char *runtime_dir, const struct lease *lease, struct error *error)
{
	return UNREACHED(error, runtime_dir, lease);
}

int vfio_group_check(const char *address, const struct vfio_group *group, bool allow_no_iommu,
		     struct error *error)
{
	return UNREACHED(error, address, group, &allow_no_iommu);
}

int vfio_group_read(const char *address, struct vfio_group *ret)
{
	return UNREACHED(NULL, address, ret);
}

int vfio_bind(const char *address, bool allow_no_iommu, struct vfio_group *ret, struct error *error)
{
	return UNREACHED(error, address, &allow_no_iommu, ret);
}

int vfio_unbind(const char *address, const char *driver, struct error *error)
{
	return UNREACHED(error, address, driver);
}

static int set_mtu(struct lease_op *op, struct error *error)
{
	(void)error;
	card.link.mtu = op->lease->settings.mtu;
	return 0;
}

static int move_in(struct lease_op *op, struct error *error)
{
	card.link_in_pod = true;
	TEXT_COPY(card.link.name, leased.settings.name);
	leased.pod_ifindex = (uint32_t)card.link.ifindex;
	return locate_in_pod(op, error);
}

const struct step step_attributes = { .apply = set_mtu }, step_move = { .apply = move_in };

static int set_up(void **state)
{
	static const struct paths paths;

	(void)state;
	now_usec = 0;
	other = (struct rdma_device){ .index = 50, .port = 1, .pci = OTHER_PCI };
	other_leased_as = NULL;
	card = (typeof(card)){
		.type = ARPHRD_INFINIBAND,
		.lock = -1,
		.link = { .ifindex = 5, .name = "ibp59s0v0", .mac = { 6, { 2, 0, 0, 0, 0, 1 } } },
		.rdma = { .name = "mlx5_2",
			  .index = 2,
			  .port = 1,
			  .port_count = 1,
			  .pci = PCI,
			  .node_guid = OLD_GUID,
			  .nodes = { { .path = "/dev/infiniband/uverbs2" } } },
	};
	baseline =
		(struct baseline){ .rdma_name = "mlx5_2", .guids = { true, OLD_GUID, OLD_GUID } };
	leased = (struct lease){ .baseline = &baseline,
				 .settings = { .name = "net1", .mtu = 4092 } };
	job = (struct lease_op){ .lease = &leased,
				 .paths = &paths,
				 .host = &host,
				 .pod = &pod,
				 .netns_fd = POD_FD,
				 .host_netns_fd = HOST_FD,
				 .rdma_lock = -1,
				 .deadline_usec = 60 * USEC_PER_SEC };
	leased.rdma.needs_active_port = true;
	return locate_on_host(&job, NULL) < 0 ? -1 : rdma_record(&job, NULL);
}

static void attach_and_release(void)
{
	assert_int_equal(step_rdma_return.apply(&job, &failure), 0);
	assert_int_equal(step_move.apply(&job, &failure), 0);
	assert_int_equal(step_rdma.apply(&job, &failure), 0);
	assert_true(card.rdma_in_pod && card.link_in_pod);
	assert_string_equal(card.link.name, "net1");
	assert_int_equal(card.link.mtu, 4092);
	assert_int_equal(leased.pod_ifindex, card.link.ifindex);
	assert_int_equal(job.rdma_lock, -1);

	TEXT_COPY(card.rdma.name, "workloads");
	assert_int_equal(step_rdma.undo(&job, &failure), 0);
	assert_ptr_equal(job.at, &host);
	assert_int_equal(job.link.ifindex, card.link.ifindex);
	assert_int_equal(step_rdma_return.undo(&job, &failure), 0);
	assert_int_equal(step_rdma_return.verify(&job, &failure), 0);
	assert_string_equal(card.rdma.name, "mlx5_2");
	assert_int_equal(job.rdma_lock, -1);
}

static void test_ipoib_link_that_is_made_anew_on_the_host_is_moved_again(void **state)
{
	(void)state;
	attach_and_release();
}

static void test_ipoib_link_that_is_made_anew_in_the_workload_gets_its_name(void **state)
{
	(void)state;
	card.link_follows_rdma = true;
	attach_and_release();
}

static void test_device_that_does_not_return_fails_the_release(void **state)
{
	(void)state;
	card.rdma_in_pod = true;
	assert_int_equal(step_rdma_return.undo(&job, &failure), -ENXIO);
	assert_int_equal(step_rdma_return.verify(&job, &failure), -ENXIO);
	assert_contains(failure.message, "its RDMA device mlx5_2 is not on the host");
}

static void test_device_with_other_ports_is_not_moved(void **state)
{
	(void)state;
	card.rdma.port_count = 2;
	assert_int_equal(rdma_record(&job, &failure), -EBUSY);
}

static void test_guid_is_taken_up_and_restored_and_the_device_keeps_its_name(void **state)
{
	(void)state;
	leased.settings.guid = NEW_GUID;
	assert_int_equal(step_guid.apply(&job, &failure), 0);
	assert_true(card.rdma.node_guid == NEW_GUID && card.at_pf.port == NEW_GUID);
	assert_string_equal(leased.rdma.device.name, "mlx5_2");
	assert_int_equal(card.link.mtu, 4092);
	attach_and_release();
	assert_int_equal(step_guid.undo(&job, &failure), 0);
	assert_int_equal(card.rdma.node_guid, OLD_GUID);
	assert_int_equal(step_rdma_return.verify(&job, &failure), 0);
}

static void test_zero_guid_is_replaced_on_infiniband_and_on_ethernet(void **state)
{
	struct provision provision = { .kind = PROVISION_GUID, .id = PCI };
	const struct hwaddr own_mac = card.link.mac;

	(void)state;
	card.type = ARPHRD_ETHER;
	card.rdma.node_guid = 0;
	assert_int_equal(provision_run(&provision, &failure), 0);
	assert_true(hwaddr_equal(&card.admin_mac, &own_mac) && !card.at_pf.present);
	assert_int_not_equal(provision.info.rdma.node_guid, 0);

	card.type = ARPHRD_INFINIBAND;
	card.rdma.node_guid = 0;
	assert_int_equal(provision_run(&provision, &failure), 0);
	assert_int_equal(provision.info.rdma.node_guid >> 56, 0x02);
	assert_int_equal(card.at_pf.port, card.at_pf.node);
}

static void test_guids_that_the_pf_does_not_know_are_the_vfs_own(void **state)
{
	(void)state;
	leased.settings.guid = NEW_GUID;
	leased.hardware.is_vf = true;
	job.info.hardware.mac = (struct hwaddr){ 20, { [12] = 0x0a, [19] = 0x0b } };
	assert_int_equal(step_guid.save(&job, &baseline, &failure), 0);
	assert_int_equal(step_guid.apply(&job, &failure), 0);
	assert_int_equal(step_guid.undo(&job, &failure), 0);
	assert_int_equal(card.rdma.node_guid, OLD_GUID);
	assert_int_equal(card.at_pf.port, UINT64_C(0x0a0000000000000b));
}

static void test_guid_that_waits_at_the_pf_is_kept_and_so_is_the_name(void **state)
{
	struct provision provision = { .kind = PROVISION_GUID, .id = PCI };

	(void)state;
	card.rdma.node_guid = 0;
	card.at_pf = (struct vf_guids){ true, 0, NEW_GUID };
	assert_int_equal(provision_run(&provision, &failure), 0);
	assert_int_equal(card.at_pf.port, NEW_GUID);
	assert_int_not_equal(card.rdma.node_guid, 0);
	assert_string_equal(card.rdma.name, "mlx5_2");
}

static void test_only_guids_that_were_written_are_forgotten(void **state)
{
	(void)state;
	assert_int_equal(guids_forget(NULL, &failure), 0);
	assert_int_equal(card.at_pf.port, 0);
	card.at_pf = (struct vf_guids){ true, NEW_GUID, NEW_GUID };
	assert_int_equal(guids_forget(NULL, &failure), 0);
	assert_true(card.at_pf.port && card.at_pf.port != NEW_GUID &&
		    card.at_pf.node == card.at_pf.port);
}

static void test_two_leased_devices_swap_their_names_back(void **state)
{
	(void)state;
	TEXT_COPY(card.rdma.name, "mlx5_3");
	TEXT_COPY(other.name, "mlx5_2");
	other_leased_as = "mlx5_3";
	assert_int_equal(step_rdma_return.undo(&job, &failure), 0);
	assert_int_equal(step_rdma_return.verify(&job, &failure), 0);
	assert_string_equal(card.rdma.name, "mlx5_2");
	assert_string_equal(other.name, "mlx5_3");
}

static void test_name_that_a_stranger_has_is_given_up_only_for_one_of_the_kernels(void **state)
{
	(void)state;
	TEXT_COPY(card.rdma.name, "workloads");
	TEXT_COPY(other.name, "mlx5_2");
	assert_int_equal(step_rdma_return.undo(&job, &failure), -EEXIST);
	assert_contains(failure.message, "another RDMA device has taken its name, mlx5_2");
	assert_int_equal(step_rdma_return.verify(&job, &failure), -EUCLEAN);

	assert_int_equal(locate_after_rebind(&job, &failure), 0);
	assert_int_equal(step_rdma_return.undo(&job, &failure), 0);
	assert_int_equal(step_rdma_return.verify(&job, &failure), 0);
	assert_string_equal(card.rdma.name, "mlx5_3");
	assert_string_equal(other.name, "mlx5_2");
}

static void test_port_is_waited_for_until_it_is_active(void **state)
{
	(void)state;
	card.active_usec = 30 * USEC_PER_SEC;
	assert_int_equal(step_verbs.apply(&job, &failure), -ENETDOWN);
	assert_contains(failure.message, "port 1 of its RDMA device mlx5_2 is init, not active");
	leased.rdma.needs_active_port = false;
	assert_int_equal(step_verbs.apply(&job, &failure), 0);
	assert_string_equal(leased.rdma.port.state, "init");
	leased.rdma.needs_active_port = true;
	assert_int_equal(step_verbs.apply(&job, &failure), 0);
	assert_string_equal(leased.rdma.port.state, "active");
	verbs_port_clear(&leased.rdma.port);
}

static void test_only_roce_waits_for_the_gid_of_an_address(void **state)
{
	struct address address = { 0 };

	(void)state;
	assert_int_equal(prefix_parse("192.0.2.1/24", &address.prefix), 0);
	leased.assigned = (struct addressing){ .addresses = &address, .address_count = 1 };
	card.gid_usec = 30 * USEC_PER_SEC;
	assert_int_equal(step_verbs.apply(&job, &failure), 0);
	card.type = ARPHRD_ETHER;
	assert_int_equal(step_verbs.apply(&job, &failure), -ENETDOWN);
	assert_contains(failure.message, "has made no GID for 192.0.2.1");
	assert_int_equal(step_verbs.apply(&job, &failure), 0);
	verbs_port_clear(&leased.rdma.port);
	leased.assigned.addresses = NULL;
}

#define TEST(test) cmocka_unit_test_setup(test, set_up)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_ipoib_link_that_is_made_anew_on_the_host_is_moved_again),
		TEST(test_ipoib_link_that_is_made_anew_in_the_workload_gets_its_name),
		TEST(test_device_that_does_not_return_fails_the_release),
		TEST(test_device_with_other_ports_is_not_moved),
		TEST(test_guid_is_taken_up_and_restored_and_the_device_keeps_its_name),
		TEST(test_zero_guid_is_replaced_on_infiniband_and_on_ethernet),
		TEST(test_guids_that_the_pf_does_not_know_are_the_vfs_own),
		TEST(test_guid_that_waits_at_the_pf_is_kept_and_so_is_the_name),
		TEST(test_only_guids_that_were_written_are_forgotten),
		TEST(test_two_leased_devices_swap_their_names_back),
		TEST(test_name_that_a_stranger_has_is_given_up_only_for_one_of_the_kernels),
		TEST(test_port_is_waited_for_until_it_is_active),
		TEST(test_only_roce_waits_for_the_gid_of_an_address),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
