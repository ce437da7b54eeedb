/* SPDX-License-Identifier: Apache-2.0 */
#include "cni_call.h"

#include "../exchange.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "vfplug.h"

#define DEVICE_INFO_DIR "/run/k8s.cni.cncf.io/devinfo/cni/"

bool cni_call_is(const struct cni_call *call, const char *command)
{
	return text_equal(call->variables.command, command);
}

static struct json_span member(struct json_span object, const char *key)
{
	const struct json_span value = json_span_get(object, key);

	return json_span_is(value, "null") ? (struct json_span){ 0 } : value;
}

static int read_version(struct cni_call *call, struct error *error)
{
	static const char *const versions[] = { "0.3.0", "0.3.1", "0.4.0", "1.0.0",
						CNI_NEWEST_VERSION };
	const struct json_span written = member(call->config, "cniVersion");
	const char *needed = cni_call_is(call, "CHECK")				      ? "0.4.0"
			     : cni_call_is(call, "GC") || cni_call_is(call, "STATUS") ? "1.1.0"
										      : versions[0];
	char text[32];

	json_span_copy(written, text, sizeof(text));
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (json_span_equals(written, versions[i]) && strcmp(versions[i], needed) >= 0) {
			TEXT_COPY(call->version, versions[i]);
			return 0;
		}
	return error_set(error, CNI_CODE_VERSION,
			 "cniVersion is \"%s\"; %s takes %s to " CNI_NEWEST_VERSION, text,
			 call->variables.command, needed);
}

static int check_variables(const struct cni_call *call, struct error *error)
{
	const struct cni_variables *variables = &call->variables;
	const char *missing = NULL;

	if (cni_call_is(call, "GC") || cni_call_is(call, "STATUS") || cni_call_is(call, "VERSION"))
		return 0;
	if (!cni_call_is(call, "ADD") && !cni_call_is(call, "DEL") && !cni_call_is(call, "CHECK"))
		return error_set(error, CNI_CODE_ENVIRONMENT,
				 "CNI_COMMAND must be ADD, DEL, CHECK, GC, STATUS or VERSION");
	if (!variables->netns[0] && !cni_call_is(call, "DEL"))
		missing = "CNI_NETNS";
	if (!variables->ifname[0])
		missing = "CNI_IFNAME";
	if (!variables->container_id[0])
		missing = "CNI_CONTAINERID";
	return missing ? error_set(error, CNI_CODE_ENVIRONMENT, "%s is not set", missing) : 0;
}

static bool has_text(struct json_span object, const char *key)
{
	const struct json_span value = member(object, key);

	return json_span_is_string(value) && !json_span_equals(value, "");
}

/* Whoever may write an attachment can write this path, and the plugin is root. */
static int read_device_info_file(struct cni_call *call, struct error *error)
{
	const struct json_span path =
		member(member(call->config, "runtimeConfig"), "CNIDeviceInfoFile");
	char *file = call->device_info_file;
	const char *name = NULL;

	if (!path.start)
		return 0;
	if (json_span_copy(path, file, sizeof(call->device_info_file)))
		name = text_after(text_after(file, "/var") ?: file, DEVICE_INFO_DIR);
	if (name && name[0] && !strchr(name, '/'))
		return 0;
	return error_set(error, CNI_CODE_CONFIG,
			 "CNIDeviceInfoFile must be a file in /var" DEVICE_INFO_DIR);
}

/* These would be passed over in silence, in an attachment whose type alone was changed. */
static int refuse_foreign_keys(const struct cni_call *call, struct error *error)
{
	static const char *const keys[] = { "ipam",	  "vlan",	 "vlanQoS",	"vlanProto",
					    "mac",	  "mtu",	 "spoofchk",	"trust",
					    "link_state", "min_tx_rate", "max_tx_rate", "device",
					    "master",	  "pciBusID" };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const struct json_span value = member(call->config, keys[i]);
		struct json_span key, first = { 0 };

		/* Multus repeats a deviceID there, and the daemon judges that. */
		if (text_equal(keys[i], "pciBusID") && has_text(call->config, "deviceID"))
			continue;
		/* Go's structs write an empty ipam. */
		if (value.start &&
		    (!json_span_is_object(value) || json_span_next(value, &key, &first)))
			return error_set(
				error, CNI_CODE_CONFIG,
				"the configuration has \"%s\", which is for the policy to say; vfplugctl import writes both",
				keys[i]);
	}
	return 0;
}

static int check_add(struct cni_call *call, struct error *error)
{
	const int r = refuse_foreign_keys(call, error);

	if (r)
		return r;
	if (call->previous.start && !json_span_is_object(call->previous))
		return error_set(error, CNI_CODE_DECODING, "prevResult is not an object");
	if (member(call->config, "policy").start && !call->names_policy)
		return error_set(error, CNI_CODE_CONFIG, "\"policy\" must be the name of a policy");
	if (!call->names_policy && !call->previous.start)
		return error_set(
			error, CNI_CODE_CONFIG,
			"the configuration needs a \"policy\", unless it is chained after another plugin");
	return read_device_info_file(call, error);
}

int cni_call_parse(struct cni_call *call, const char *text, size_t length, struct error *error)
{
	struct json_span directory, annotations;
	int r = check_variables(call, error);

	TEXT_COPY(call->version, CNI_NEWEST_VERSION);
	TEXT_COPY(call->runtime_dir, VFPLUG_RUNTIME_DIR);
	if (r)
		return r;
	if (json_span_parse(text, length, &call->config) < 0 || !json_span_is_object(call->config))
		return error_set(
			error, CNI_CODE_DECODING,
			"the configuration on stdin is not a JSON object of up to %d levels",
			JSON_SPAN_DEPTH_MAX);
	r = read_version(call, error);
	if (r)
		return r;
	directory = member(call->config, "runtimeDir");
	if (directory.start &&
	    (!json_span_copy(directory, call->runtime_dir, sizeof(call->runtime_dir)) ||
	     call->runtime_dir[0] != '/'))
		return error_set(error, CNI_CODE_CONFIG, "\"runtimeDir\" must be an absolute path");
	annotations =
		member(member(call->config, "runtimeConfig"), "io.kubernetes.cri.pod-annotations");
	call->previous = member(call->config, "prevResult");
	call->names_policy = has_text(call->config, "policy");
	call->asks = call->names_policy || has_text(annotations, VFPLUG_POLICIES_ANNOTATION) ||
		     has_text(annotations, VFPLUG_NETWORKS_ANNOTATION);
	call->asks_nothing = !call->asks && annotations.start;
	return cni_call_is(call, "ADD") ? check_add(call, error) : 0;
}

int cni_call_format(const struct cni_call *call, struct buffer *line, struct error *error)
{
	const struct cni_variables *variables = &call->variables;
	const char *const fields[][2] = {
		{ "command", "cni" },
		{ "verb", variables->command },
		{ "container_id", variables->container_id },
		{ "netns", variables->netns },
		{ "ifname", variables->ifname },
		{ "args", variables->args },
	};

	buffer_printf(line, "{\"version\":%d", VFPLUG_PROTOCOL_VERSION);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (fields[i][1][0])
			exchange_add_field(line, fields[i][0], fields[i][1]);
	buffer_add_text(line, ",\"config\":");
	json_span_append(call->config, line);
	buffer_add_text(line, "}\n");
	if (line->failed)
		return error_set(error, CNI_CODE_IO, "out of memory");
	if (line->length > VFPLUG_MESSAGE_MAX)
		return error_set(error, CNI_CODE_CONFIG, "the request is over the limit of 4 MiB");
	return 0;
}
