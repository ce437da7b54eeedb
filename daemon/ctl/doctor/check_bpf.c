/* SPDX-License-Identifier: Apache-2.0 */
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "ctl/doctor/doctor.h"

#define BPF_MOUNT "/sys/fs/bpf"

bool check_bpf(struct doctor *doctor)
{
	struct statfs status;

	if (statfs(BPF_MOUNT, &status) < 0 || (uint32_t)status.f_type != BPF_FS_MAGIC) {
		doctor_find(doctor, SEVERITY_ERROR,
			    BPF_MOUNT " is not a BPF file system, so traffic is not counted");
		doctor_advise(doctor, "run `mount -t bpf bpf " BPF_MOUNT "`, and restart vfplug");
	}
	if (!file_exists("/sys/kernel/btf/vmlinux")) {
		doctor_find(doctor, SEVERITY_WARNING,
			    "the kernel has no BTF, so drops are not counted");
		doctor_advise(doctor, "boot a kernel that has CONFIG_DEBUG_INFO_BTF");
	}
	return true;
}
