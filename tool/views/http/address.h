/* Where the server listens. */
#pragma once

#include <netdb.h>

#include "base/containers/out.h"
#include "base/error.h"

struct listen_address {
	char host[NI_MAXHOST]; /* empty if there is to be no server */
	u16 port;	       /* 0 for any that is free */
};

/* [HOST]:PORT or PORT, with an IPv6 address in brackets. HOST is 127.0.0.1 unless given. */
int listen_address_parse(const char *text, struct listen_address *address, struct error *err);

/* Returns a listening socket, and appends its "http://ADDRESS:PORT". */
int listen_address_open(const struct listen_address *address, struct out *url, struct error *err);
