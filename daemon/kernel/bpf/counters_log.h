/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* Has libbpf log through our logger, at the debug level. */
void counters_log_libbpf(void);
