/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "api/kubeconfig.h"

struct error;

/* Where the API server is, and how each side proves itself. No error quotes a secret. */

/* From a service account's folder, and the variables that a pod gets. */
int credentials_from_pod(struct credentials *credentials, const char *directory,
			 struct error *error);
int credentials_from_kubeconfig(struct credentials *credentials, const char *path,
				struct error *error);
void credentials_clear(struct credentials *credentials);

/* Whether a connection that was made with one serves the other too. */
bool credentials_share_connections(const struct credentials *a, const struct credentials *b);
