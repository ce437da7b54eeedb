/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "api/kubeconfig.h"

struct error;

/* Where the API server is, and how each side proves itself. No error quotes a secret. */

/* From a service account's folder, and the variables that a pod gets. */
int api_credentials_from_pod(struct api_credentials *credentials, const char *directory,
			     struct error *error);
int api_credentials_from_kubeconfig(struct api_credentials *credentials, const char *path,
				    struct error *error);
void api_credentials_clear(struct api_credentials *credentials);

/* Whether a connection that was made with one serves the other too. */
bool api_credentials_share_connections(const struct api_credentials *a,
				       const struct api_credentials *b);
