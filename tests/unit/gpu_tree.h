/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* A constructed /sys and /proc: a GPU, and PFs at every distance from it. */
#include "unit.h"

#define TREE_GPU "0000:45:00.0"
#define TREE_GPU_UUID "GPU-5c89852c-d268-c3f3-1b07-005d5ae1dc3f"
#define TREE_SAME_SWITCH "0000:46:00.0"
#define TREE_SAME_ROOT_PORT "0000:49:00.0"
#define TREE_SAME_HOST_BRIDGE "0000:50:00.0"
#define TREE_APART "0000:81:00.0"

static inline int gpu_tree_setup(void **state)
{
	static const char *const paths[] = {
		"pci0000:40/0000:40:01.0/0000:41:00.0/0000:42:00.0/0000:43:00.0/0000:44:00.0/" TREE_GPU,
		"pci0000:40/0000:40:01.0/0000:41:00.0/0000:42:00.0/0000:43:00.0/0000:44:08.0/" TREE_SAME_SWITCH,
		"pci0000:40/0000:40:01.0/0000:41:00.0/0000:42:04.0/0000:47:00.0/0000:48:00.0/" TREE_SAME_ROOT_PORT,
		"pci0000:40/0000:40:02.0/" TREE_SAME_HOST_BRIDGE,
		"pci0000:80/0000:80:01.0/" TREE_APART,
	};
	char root[] = "/tmp/vfplug-tree-XXXXXX";

	assert_non_null(mkdtemp(root));
	shell("cd %s && mkdir -p sys/bus/pci/devices sys/class/drm/card1 && ln -s ../../../" TREE_GPU
	      " sys/class/drm/card1/device",
	      root);
	for (size_t i = 0; i < sizeof(paths) / sizeof(paths[0]); i++)
		shell("ln -s ../../../devices/%s %s/sys/bus/pci/devices/", paths[i], root);
	shell("d=%s/proc/driver/nvidia/gpus && mkdir -p $d/0000:01:00.0 $d/" TREE_GPU
	      " && printf 'Model: \\t\\t Some GPU\\nGPU UUID: \\t " TREE_GPU_UUID
	      "\\nDevice Minor: \\t 0\\n' > $d/" TREE_GPU "/information",
	      root);
	*state = strdup(root);
	return 0;
}

static inline int gpu_tree_teardown(void **state)
{
	shell("rm -r %s", (const char *)*state);
	free(*state);
	return 0;
}
