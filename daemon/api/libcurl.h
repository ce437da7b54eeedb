/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

/* So that vfplug builds with an older libcurl too. libcurl_load() then refuses that. */
#if LIBCURL_VERSION_NUM < 0x075700
#define CURLOPT_PREREQFUNCTION (CURLOPTTYPE_FUNCTIONPOINT + 312)
#define CURLOPT_PREREQDATA (CURLOPTTYPE_OBJECTPOINT + 313)
#define CURLOPT_PROTOCOLS_STR (CURLOPTTYPE_OBJECTPOINT + 318)
#define CURLOPT_QUICK_EXIT (CURLOPTTYPE_LONG + 322)
#define CURL_PREREQFUNC_OK 0
#endif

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
