/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

struct error;

/* libcurl and what it links cost megabytes, so it is loaded only once the client is on. */

#define LIBCURL_FUNCTIONS(X)   \
	X(global_init)         \
	X(version_info)        \
	X(easy_init)           \
	X(easy_setopt)         \
	X(easy_getinfo)        \
	X(easy_strerror)       \
	X(easy_cleanup)        \
	X(slist_append)        \
	X(slist_free_all)      \
	X(multi_init)          \
	X(multi_setopt)        \
	X(multi_assign)        \
	X(multi_add_handle)    \
	X(multi_remove_handle) \
	X(multi_socket_action) \
	X(multi_info_read)     \
	X(multi_cleanup)

struct libcurl {
#define DECLARE(name) typeof(curl_##name) *(name);
	LIBCURL_FUNCTIONS(DECLARE)
#undef DECLARE
};

/* It is never unloaded, since a resolver's thread may still be running in it. */
int libcurl_load(struct libcurl *ret, struct error *error);
