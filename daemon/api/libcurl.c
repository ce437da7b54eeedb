/* SPDX-License-Identifier: Apache-2.0 */
#include "api/libcurl.h"

#include <dlfcn.h>

#include "base/error.h"

/* The first that can give up on a name without waiting for the resolver. */
#define OLDEST_VERSION 0x075700

int libcurl_load(struct libcurl *ret, struct error *error)
{
	/* libmicrohttpd has brought GnuTLS already. */
	void *library = dlopen("libcurl-gnutls.so.4", RTLD_NOW) ?: dlopen("libcurl.so.4", RTLD_NOW);
	const curl_version_info_data *version;
	struct libcurl curl;

	if (!library)
		return error_set(error, -ENOENT, "cannot load libcurl: %s", dlerror());
#define FIND(name)                                 \
	curl.name = dlsym(library, "curl_" #name); \
	if (!curl.name)                            \
		return error_set(error, -ENOSYS, "libcurl lacks curl_" #name);
	LIBCURL_FUNCTIONS(FIND)
#undef FIND
	version = curl.version_info(CURLVERSION_NOW);
	if (version->version_num < OLDEST_VERSION || !(version->features & CURL_VERSION_ASYNCHDNS))
		return error_set(error, -ENOSYS,
				 "libcurl %s would block; 7.87 or later with AsynchDNS is needed",
				 version->version);
	if (curl.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
		return error_set(error, -EIO, "cannot initialize libcurl");
	*ret = curl;
	return 0;
}
