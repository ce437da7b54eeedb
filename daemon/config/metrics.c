/* SPDX-License-Identifier: Apache-2.0 */
#include "config/sections.h"

#include <ctype.h>
#include <limits.h>
#include <sys/socket.h>

#include "base/text.h"

#define LISTEN_MAX 64U
#define POD_LABELS_MAX 64U
/* In Kubernetes: a prefix, a slash and a name. */
#define LABEL_KEY_MAX (253U + 1 + 63)

static bool parse_host(const char *text, size_t length, struct ip *ret)
{
	const bool bracketed = length >= 2 && text[0] == '[' && text[length - 1] == ']';
	struct net_text host;

	if (length == 0)
		return ip_parse("0.0.0.0", ret) == 0;
	if (!TEXT_FORMAT(host.text, "%.*s", (int)(bracketed ? length - 2 : length),
			 text + bracketed))
		return false;
	return ip_parse(strcasecmp(host.text, "localhost") == 0 ? "127.0.0.1" : host.text, ret) ==
		       0 &&
	       bracketed == (ret->family == AF_INET6);
}

static int add_listen(const struct value *value, void *target)
{
	const char *text = value_text(value), *colon = strrchr(text, ':');
	struct net_text normal;
	uint64_t port;
	struct ip ip;

	if (!colon || !parse_host(text, (size_t)(colon - text), &ip) ||
	    text_to_u64(colon + 1, 10, UINT16_MAX, &port) < 0 || port == 0)
		return value_expected(
			value,
			"an IP address and a port, such as 127.0.0.1:9809, \"[::1]:9809\" or \":9809\", or [] for none");
	TEXT_FORMAT(normal.text, ip.family == AF_INET6 ? "[%s]:%u" : "%s:%u", ip_text(&ip).text,
		    (unsigned int)port);
	return strv_contains(target, normal.text) ? 0 : scalar_append(value, normal.text, target);
}

static int read_listen(const struct value *value, void *target)
{
	if (node_length(value->node) > LISTEN_MAX)
		return value_refuse(value, "too many addresses to listen on; the limit is %u",
				    LISTEN_MAX);
	strv_clear(target);
	return schema_read_each(value, add_listen, target);
}

static int prometheus_character(char c)
{
	return isalnum((unsigned char)c) ? c : '_';
}

static bool same_in_prometheus(const char *a, const char *b)
{
	for (; *a && *b; a++, b++)
		if (prometheus_character(*a) != prometheus_character(*b))
			return false;
	return !*a && !*b;
}

static int add_pod_label(const struct value *value, void *target)
{
	const char *key = value_text(value);
	const struct strv *keys = target;

	if (strv_contains(keys, key))
		return 0;
	if (strlen(key) > LABEL_KEY_MAX)
		return value_expected(value, "a label's key of up to %u characters", LABEL_KEY_MAX);
	for (size_t i = 0; i < keys->count; i++)
		if (same_in_prometheus(keys->items[i], key))
			return value_refuse(
				value,
				"the labels %s and %s would have one name in Prometheus, where all punctuation becomes '_'; keep one",
				QUOTED(keys->items[i]), QUOTED(key));
	return scalar_add_word(value, target);
}

static int read_pod_labels(const struct value *value, void *target)
{
	if (node_length(value->node) > POD_LABELS_MAX)
		return value_refuse(value, "too many labels to copy; the limit is %u",
				    POD_LABELS_MAX);
	strv_clear(target);
	value->draft->pod_labels = value->node;
	return schema_read_each(value, add_pod_label, target);
}

#define FILE_AT(member) .offset = offsetof(struct metrics_tls, member), .max = PATH_MAX - 1

static const struct field tls_fields[] = {
	{ "certFile", scalar_read_path, FILE_AT(cert_file),
	  .required = "the path of a certificate chain in PEM" },
	{ "keyFile", scalar_read_path, FILE_AT(key_file),
	  .required = "the path of the certificate's key in PEM" },
	{ "bearerTokenFile", scalar_read_path, FILE_AT(bearer_token_file) },
	{ 0 },
};

static void clear_tls(struct metrics_tls *tls)
{
	pointer_free(&tls->cert_file);
	pointer_free(&tls->key_file);
	pointer_free(&tls->bearer_token_file);
}

/* A later file replaces the whole of it, or turns it off with `false`. */
static int read_tls(const struct value *value, void *target)
{
	bool enabled;

	clear_tls(target);
	if (scalar_to_bool(value_text(value), &enabled) && !enabled)
		return 0;
	return schema_read(value, tls_fields, target);
}

#define AT(member) .offset = offsetof(struct config, member)

const struct field config_metrics_fields[] = {
	{ "listen", read_listen, AT(metrics_listen) },
	{ "tls", read_tls, AT(metrics_tls) },
	{ "podLabels", read_pod_labels, AT(metrics_pod_labels) },
	{ "sriovExporterNames", scalar_read_bool, AT(metrics_exporter_names) },
	{ "packetSizes", scalar_read_bool, AT(metrics_packet_sizes) },
	{ "rdmaTracing", scalar_read_bool, AT(metrics_rdma_tracing) },
	{ 0 },
};

void config_clear_metrics(struct config *config)
{
	strv_clear(&config->metrics_listen);
	clear_tls(&config->metrics_tls);
	strv_clear(&config->metrics_pod_labels);
}
