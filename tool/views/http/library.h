/*
 * libmicrohttpd, loaded only for --listen: it brings in GnuTLS and seven other libraries, which
 * would slow the start of every command.
 */
#pragma once

#include <microhttpd.h>

#include "base/error.h"

#define HTTP_FUNCTIONS(each)                                                                     \
	each(start_daemon) each(stop_daemon) each(run) each(get_timeout) each(get_daemon_info)   \
		each(get_connection_info) each(lookup_connection_value) each(suspend_connection) \
			each(resume_connection) each(create_response_from_buffer)                \
				each(add_response_header) each(queue_response)                   \
					each(destroy_response)

#define HTTP_MEMBER(name) typeof(MHD_##name) *(name);

extern struct http_library {
	HTTP_FUNCTIONS(HTTP_MEMBER)
} mhd;

int http_library_load(struct error *err);
