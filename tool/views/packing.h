/* Appending protobuf messages, and compressed bytes, to a buffer. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/containers/out.h"

/* Messages of one type that follow each other read as one, with their lists joined. */
static inline void out_message(struct out *out, const ProtobufCMessage *message)
{
	u8 *room = (u8 *)out_reserve(out, protobuf_c_message_get_packed_size(message));

	out->size += protobuf_c_message_pack(message, room);
}

enum wrapping {
	WRAP_ZLIB,
	WRAP_GZIP,
};

void out_deflated(struct out *out, const struct out *plain, enum wrapping wrapping);
