/* SPDX-License-Identifier: Apache-2.0 */
#include "kube/rpc_message.h"

#include "base/buffer.h"

/* Two bytes on the wire can stand for a struct of a hundred. */
#define UNPACKED_EXTRA_MAX (64U * 1024 * 1024)

void rpc_pack(const ProtobufCMessage *message, struct buffer *buffer)
{
	uint8_t *room =
		message ? buffer_extend(buffer, protobuf_c_message_get_packed_size(message)) : NULL;

	if (room)
		protobuf_c_message_pack(message, room);
}

static void *allocate(void *userdata, size_t size)
{
	size_t *budget = userdata;

	if (size > *budget)
		return NULL;
	*budget -= size;
	return malloc(size);
}

static void release(void *userdata, void *pointer)
{
	(void)userdata;
	free(pointer);
}

void *rpc_unpack(const ProtobufCMessageDescriptor *type, const uint8_t *bytes, size_t length)
{
	size_t budget = length + UNPACKED_EXTRA_MAX;
	ProtobufCAllocator allocator = { allocate, release, &budget };

	return protobuf_c_message_unpack(type, &allocator, length, bytes);
}

void rpc_message_free(void *address)
{
	ProtobufCAllocator allocator = { .free = release };
	ProtobufCMessage **message = address;

	if (*message)
		protobuf_c_message_free_unpacked(*message, &allocator);
	*message = NULL;
}
