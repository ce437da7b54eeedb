/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <protobuf-c/protobuf-c.h>

struct buffer;

/* Appends the message. NULL is the empty one. */
void rpc_pack(const ProtobufCMessage *message, struct buffer *buffer);
/* NULL if the bytes are no such message, or would swell to take too much memory. */
void *rpc_unpack(const ProtobufCMessageDescriptor *type, const uint8_t *bytes, size_t length);
/* Takes the address of a pointer that came from rpc_unpack(). */
void rpc_message_free(void *address);
