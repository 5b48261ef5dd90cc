#include "views/http/server.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/guard.h"
#include "base/thread.h"
#include "views/http/library.h"

#define CONNECTIONS_MAX 32
#define REQUEST_SIZE_MAX (16 << 10)

/* For the whole of each: a limit on silence would not stop a client that sends a byte at a time. */
#define ASKING_NS (5 * NS_PER_SECOND)
#define READING_NS (30 * NS_PER_SECOND)
#define LAST_READING_NS NS_PER_SECOND

/* While all connections are in use, so that idle ones cannot keep a scrape out. */
#define CROWDED_ASKING_NS (250 * NS_PER_MS)

/* A connection, with its one request. */
struct request {
	struct MHD_Connection *connection; /* NULL if this one is free */
	int fd;
	enum {
		ASKING,
		POSTPONED,
		RESUMED,
		READING,
		DROPPED,
	} stage;
	u64 since; /* the stage's beginning */
	const char *path;
	void *ticket;
};

struct server {
	struct server_user *user;
	struct MHD_Daemon *daemon;
	pthread_t thread;
	int wake;
	_Atomic u64 stopped_at;

	/* The thread's. */
	struct request requests[CONNECTIONS_MAX];
	u32 open;
	bool has_closed; /* a full library listens again only in the run after that */
};

#define for_each_request(request, server)                                   \
	for (struct request * (request) = (server)->requests;               \
	     (request) < (server)->requests + CONNECTIONS_MAX; (request)++) \
		if ((request)->connection)

static void enter(struct request *request, int stage)
{
	request->stage = stage;
	request->since = monotonic_ns();
}

const char *request_path(const struct request *request)
{
	return request->path;
}

const char *request_header(const struct request *request, const char *name)
{
	return mhd.lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *request_parameter(const struct request *request, const char *name)
{
	return mhd.lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

void *request_ticket(const struct request *request)
{
	return request->ticket;
}

struct MHD_Response *response_create(struct out *body, const char *content_type)
{
	struct MHD_Response *response =
		mhd.create_response_from_buffer(body->size, body->data, MHD_RESPMEM_MUST_FREE);

	if (!response) {
		out_free(body);
		return NULL;
	}
	*body = (struct out){};
	mhd.add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
	mhd.add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
	mhd.add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	mhd.add_response_header(response, "X-Content-Type-Options", "nosniff");
	return response;
}

void response_release(struct MHD_Response *response)
{
	if (response)
		mhd.destroy_response(response);
}

static void answer(struct request *request, u32 status, struct MHD_Response *response)
{
	const bool queued = mhd.queue_response(request->connection, status, response) == MHD_YES;

	enter(request, queued ? READING : DROPPED);
	request->ticket = NULL;
}

void request_answer(struct request *request, struct MHD_Response *response)
{
	answer(request, MHD_HTTP_OK, response);
}

void request_say(struct request *request, u32 status, const char *format, ...)
{
	struct MHD_Response *response;
	struct out text = {};
	va_list args;

	va_start(args, format);
	out_vprintf(&text, format, args);
	va_end(args);
	out_char(&text, '\n');
	response = response_create(&text, "text/plain; charset=utf-8");
	/* This makes `go tool pprof` show the text of an error. */
	if (response)
		mhd.add_response_header(response, "X-Go-Pprof", "1");
	answer(request, status, response);
	response_release(response);
}

void request_postpone(struct request *request, void *ticket)
{
	request->ticket = ticket;
	enter(request, POSTPONED);
	mhd.suspend_connection(request->connection);
}

static void resume(struct request *request)
{
	if (request->stage != POSTPONED)
		return;
	enter(request, RESUMED);
	mhd.resume_connection(request->connection);
}

/* The library closes the connection once it finds the socket shut. */
static void drop(struct request *request)
{
	resume(request);
	shutdown(request->fd, SHUT_RDWR);
	enter(request, DROPPED);
}

/* NOLINTBEGIN(readability-non-const-parameter): the library's prototype. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method, const char *version,
				  const char *upload, size_t *upload_size, void **state)
/* NOLINTEND(readability-non-const-parameter) */
{
	struct server *server = context;
	struct request *request =
		mhd.get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
			->socket_context;

	(void)version, (void)upload, (void)upload_size, (void)state;
	if (!request || request->stage == DROPPED)
		return MHD_NO;
	request->path = path;
	if (!strcmp(method, MHD_HTTP_METHOD_GET) || !strcmp(method, MHD_HTTP_METHOD_HEAD))
		server->user->handle(server->user, request);
	else
		request_say(request, MHD_HTTP_METHOD_NOT_ALLOWED, "this server only reads");
	return request->stage == DROPPED ? MHD_NO : MHD_YES;
}

static struct request *open_request(struct server *server, struct MHD_Connection *connection)
{
	struct request *request = server->requests;

	if (server->open == CONNECTIONS_MAX)
		return NULL;
	while (request->connection)
		request++;
	request->connection = connection;
	request->fd =
		mhd.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	enter(request, ASKING);
	server->open++;
	return request;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **socket_context,
			  enum MHD_ConnectionNotificationCode code)
{
	struct server *server = context;
	struct request *request = *socket_context;

	if (code == MHD_CONNECTION_NOTIFY_STARTED) {
		*socket_context = open_request(server, connection);
	} else if (request) {
		if (request->ticket)
			server->user->abandon(server->user, request->ticket);
		*request = (struct request){};
		server->open--;
		server->has_closed = true;
	}
}

static u64 deadline_of(const struct server *server, const struct request *request)
{
	if (request->stage == DROPPED)
		return UINT64_MAX;
	if (server->stopped_at)
		return server->stopped_at + (request->stage == ASKING ? 0 : LAST_READING_NS);
	if (request->stage == ASKING)
		return request->since +
		       (server->open == CONNECTIONS_MAX ? CROWDED_ASKING_NS : ASKING_NS);
	return request->stage == POSTPONED ? UINT64_MAX : request->since + READING_NS;
}

/* Drops the connections whose time is up. Returns the milliseconds until more is to do, or -1. */
static int keep_time(struct server *server)
{
	const u64 now = monotonic_ns();
	MHD_UNSIGNED_LONG_LONG ms = UINT64_MAX;

	mhd.get_timeout(server->daemon, &ms);
	if (server->has_closed)
		ms = 0;
	server->has_closed = false;
	for_each_request(request, server) {
		const u64 deadline = deadline_of(server, request);

		if (deadline <= now)
			drop(request);
		else if (deadline != UINT64_MAX)
			ms = MIN(ms, (deadline - now) / NS_PER_MS + 1);
	}
	return ms > INT32_MAX ? -1 : (int)ms;
}

/* The library does not watch a postponed request's socket, so that is done here. */
static void wait_for_work(struct server *server)
{
	const int timeout = keep_time(server);
	struct pollfd waits[CONNECTIONS_MAX + 2];
	eventfd_t wakes = 0;

	for (u32 i = 0; i < CONNECTIONS_MAX; i++) {
		const struct request *request = &server->requests[i];

		waits[i] = (struct pollfd){ request->stage == POSTPONED ? request->fd : -1,
					    POLLRDHUP, 0 };
	}
	waits[CONNECTIONS_MAX] = (struct pollfd){ server->wake, POLLIN, 0 };
	waits[CONNECTIONS_MAX + 1] = (struct pollfd){
		mhd.get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN, 0
	};
	poll(waits, ARRAY_SIZE(waits), timeout);
	eventfd_read(server->wake, &wakes);
	for_each_request(request, server) {
		if (waits[request - server->requests].revents)
			drop(request);
		else if (wakes)
			resume(request);
	}
}

static bool is_done(const struct server *server)
{
	return server->stopped_at &&
	       (!server->open || monotonic_ns() > server->stopped_at + LAST_READING_NS);
}

static void *serve(void *context)
{
	struct server *server = context;

	while (!is_done(server)) {
		wait_for_work(server);
		mhd.run(server->daemon);
	}
	/* The library must not be stopped while a connection is suspended. */
	for_each_request(request, server)
		drop(request);
	mhd.run(server->daemon);
	return NULL;
}

static void server_free(struct server *server)
{
	if (server->daemon)
		mhd.stop_daemon(server->daemon);
	guard_close(&server->wake);
	free(server);
}

struct server *server_start(const struct listen_address *address, struct server_user *user,
			    struct out *url, struct error *err)
{
	const int listener = http_library_load(err) ?: listen_address_open(address, url, err);
	struct server *server;

	if (listener < 0)
		return NULL;
	server = NEW(struct server);
	server->user = user;
	server->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	server->daemon = mhd.start_daemon(
		MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, server,
		MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)REQUEST_SIZE_MAX,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, server, MHD_OPTION_END);
	if (server->daemon && server->wake >= 0)
		errno = thread_start(&server->thread, serve, server);
	if (server->daemon && server->wake >= 0 && !errno)
		return server;
	fail_errno(err, "cannot start the server");
	server_free(server);
	return NULL;
}

void server_wake(struct server *server)
{
	eventfd_write(server->wake, 1);
}

void server_stop(struct server *server)
{
	if (!server)
		return;
	server->stopped_at = monotonic_ns();
	server_wake(server);
	pthread_join(server->thread, NULL);
	server_free(server);
}
