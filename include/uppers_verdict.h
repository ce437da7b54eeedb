/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* What bpf/uppers.bpf.c returns. */
enum uppers_verdict {
	UPPERS_UNKNOWN,
	UPPERS_NONE,
	UPPERS_SOME,
};
