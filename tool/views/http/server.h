/*
 * An HTTP server that only reads, on a thread of its own. It bounds its connections, and the size
 * and time of each request, of which a connection has one.
 */
#pragma once

#include "views/http/address.h"

struct server;
struct request;

/* A body, which any number of requests can be answered with. */
struct MHD_Response;

/* Both run on the server's thread. */
struct server_user {
	/*
	 * Ends in request_answer(), request_say() or request_postpone(). A postponed request comes
	 * here again after each server_wake().
	 */
	void (*handle)(struct server_user *user, struct request *request);

	/* The client of a postponed request has gone. */
	void (*abandon)(struct server_user *user, void *ticket);
};

/* Appends the server's "http://ADDRESS:PORT" to `url`. */
struct server *server_start(const struct listen_address *address, struct server_user *user,
			    struct out *url, struct error *err);

/* From any thread. It never waits. */
void server_wake(struct server *server);

/* Gives the answers that are under way a moment to leave. */
void server_stop(struct server *server);

const char *request_path(const struct request *request);

/* These return NULL if there is none. */
const char *request_header(const struct request *request, const char *name);
const char *request_parameter(const struct request *request, const char *name);
void *request_ticket(const struct request *request);

void request_answer(struct request *request, struct MHD_Response *response);
PRINTF_LIKE(3) void request_say(struct request *request, u32 status, const char *format, ...);
void request_postpone(struct request *request, void *ticket);

/* Takes the body over. */
struct MHD_Response *response_create(struct out *body, const char *content_type);

/* It lives on until the answers that use it have been sent. NULL is allowed. */
void response_release(struct MHD_Response *response);
