#include "views/http/address.h"

#include <stdio.h>

#include "base/guard.h"
#include "base/text/text.h"
#include "base/text/units.h"

#define LOOPBACK "127.0.0.1"

static int refuse(const char *text, struct error *err)
{
	fail_usage(err, "'%s' is not [HOST]:PORT", text);
	return error_hint(err, "such as :9435 for loopback, 10.0.0.5:9435 or [::]:9435");
}

int listen_address_parse(const char *text, struct listen_address *address, struct error *err)
{
	const char *colon = strrchr(text, ':'), *host = text;
	size_t size = colon ? (size_t)(colon - text) : 0;
	u64 port;

	if (size > strlen("[]") && *host == '[' && host[size - 1] == ']') {
		host++;
		size -= strlen("[]");
	} else if (strcspn(host, ":[]") < size) {
		return refuse(text, err);
	}
	if (size >= sizeof(address->host) ||
	    parse_unsigned(colon ? colon + 1 : text, 0, UINT16_MAX, &port, err))
		return refuse(text, err);
	*address = (struct listen_address){ LOOPBACK, port };
	if (size)
		snprintf(address->host, sizeof(address->host), "%.*s", (int)size, host);
	return 0;
}

static int listen_on(const struct addrinfo *place)
{
	AUTO_CLOSE int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, place->ai_addr, place->ai_addrlen) || listen(fd, SOMAXCONN))
		return -1;
	return take_fd(&fd);
}

static void describe(int fd, struct out *url)
{
	struct sockaddr_storage bound = {};
	socklen_t size = sizeof(bound);
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

	getsockname(fd, (struct sockaddr *)&bound, &size);
	getnameinfo((struct sockaddr *)&bound, size, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	out_printf(url, bound.ss_family == AF_INET6 ? "http://[%s]:%s" : "http://%s:%s", host,
		   port);
	if (!starts_with(host, "127.") && strcmp(host, "::1") != 0)
		notice("whoever can reach %s can read the results: there is no TLS and no password",
		       host);
}

int listen_address_open(const struct listen_address *address, struct out *url, struct error *err)
{
	const struct addrinfo wanted = { .ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM };
	struct addrinfo *places;
	char port[NI_MAXSERV];
	int fd = -1, status;

	snprintf(port, sizeof(port), "%u", address->port);
	status = getaddrinfo(address->host, port, &wanted, &places);
	if (status)
		return fail(err, "cannot listen on %s: %s", address->host, gai_strerror(status));
	for (const struct addrinfo *place = places; place && fd < 0; place = place->ai_next)
		fd = listen_on(place);
	if (fd < 0)
		fail_errno(err, "cannot listen on port %s of %s", port, address->host);
	else
		describe(fd, url);
	freeaddrinfo(places);
	if (fd < 0 && err->code == EADDRINUSE)
		error_hint(err, "give --listen another port, or :0 for any that is free");
	return fd;
}
