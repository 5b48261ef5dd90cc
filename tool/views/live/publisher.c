/*
 * The output thread adds up the metrics, and leaves a copy for the server's thread after each
 * interval. They share no lock, so no client can hold up tracing.
 */
#include "views/live/publisher.h"

#include <stdatomic.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "views/http/library.h"
#include "views/http/server.h"
#include "views/live/profiles.h"
#include "views/live/relay.h"
#include "views/prometheus/metrics.h"

#define METRICS_PATH "/metrics"
#define PROFILE_PATH "/debug/pprof/profile"
#define PROFILE_SECONDS "30"
#define PROFILE_SECONDS_MAX 300
#define PROTOBUF_MESSAGE "proto=io.prometheus.client.MetricFamily"

static const struct encoding {
	const char *content_type;
	void (*encode)(const struct exposition *exposition, struct out *out);
} encodings[] = {
	{ "text/plain; version=0.0.4; charset=utf-8", exposition_text },
	{ "application/vnd.google.protobuf; " PROTOBUF_MESSAGE "; encoding=delimited",
	  exposition_protobuf },
};

struct publisher {
	struct relay relay;
	bool prints_too;
	bool prints_report; /* of --slowest, in place of samples and slices */
	struct metrics *metrics;
	struct profiles *profiles;
	struct server *server;
	struct exposition *_Atomic newest; /* NULL once the server has taken it */

	/* The server's. It encodes each copy at most once in each way. */
	struct server_user user;
	struct exposition *served;
	struct MHD_Response *responses[ARRAY_SIZE(encodings)];
};

static struct publisher *publisher_of(struct view *view)
{
	return container_of(view, struct publisher, relay.view);
}

static void replace_served(struct publisher *publisher, struct exposition *exposition)
{
	exposition_free(publisher->served);
	publisher->served = exposition;
	for (size_t i = 0; i < ARRAY_SIZE(encodings); i++)
		response_release(TAKE(publisher->responses[i]));
}

static void answer_with_metrics(struct publisher *publisher, struct request *request)
{
	struct exposition *newest = atomic_exchange(&publisher->newest, NULL);
	const char *accepted = request_header(request, MHD_HTTP_HEADER_ACCEPT) ?: "";
	const size_t way = strstr(accepted, PROTOBUF_MESSAGE) && strstr(accepted, "=delimited");
	struct out body = {};

	if (newest)
		replace_served(publisher, newest);
	if (!publisher->responses[way]) {
		encodings[way].encode(publisher->served, &body);
		publisher->responses[way] = response_create(&body, encodings[way].content_type);
	}
	request_answer(request, publisher->responses[way]);
}

static void order_profile(struct profiles *profiles, struct request *request)
{
	const char *text = request_parameter(request, "seconds") ?: PROFILE_SECONDS;
	struct profile_order *order;
	struct error ignored;
	u64 seconds;

	if (profiles_lack(profiles)) {
		request_say(request, MHD_HTTP_NOT_FOUND, "%s", profiles_lack(profiles));
		return;
	}
	if (parse_unsigned(text, 1, PROFILE_SECONDS_MAX, &seconds, &ignored)) {
		request_say(request, MHD_HTTP_BAD_REQUEST, "seconds must be from 1 to %d",
			    PROFILE_SECONDS_MAX);
		return;
	}
	order = profiles_order(profiles, seconds * NS_PER_SECOND);
	if (order)
		request_postpone(request, order);
	else
		request_say(request, MHD_HTTP_SERVICE_UNAVAILABLE,
			    "too many profiles are being gathered: ask again later");
}

static void answer_with_profile(struct request *request, struct profile_order *order)
{
	struct MHD_Response *response;
	struct out pprof;

	if (!profile_collect(order, &pprof)) {
		request_postpone(request, order);
		return;
	}
	response = response_create(&pprof, "application/octet-stream");
	request_answer(request, response);
	response_release(response);
}

static void abandon(struct server_user *user, void *order)
{
	(void)user;
	profile_cancel(order);
}

static void handle(struct server_user *user, struct request *request)
{
	struct publisher *publisher = container_of(user, struct publisher, user);
	const char *path = request_path(request);

	if (request_ticket(request))
		answer_with_profile(request, request_ticket(request));
	else if (!strcmp(path, PROFILE_PATH))
		order_profile(publisher->profiles, request);
	else if (!strcmp(path, METRICS_PATH))
		answer_with_metrics(publisher, request);
	else
		request_say(request, strcmp(path, "/") ? MHD_HTTP_NOT_FOUND : MHD_HTTP_OK,
			    "bpftrace-lite serves " METRICS_PATH " and " PROFILE_PATH "?seconds=N");
}

static void publish(struct publisher *publisher, const struct ledger *ledger)
{
	exposition_free(atomic_exchange(&publisher->newest,
					metrics_expose(publisher->metrics, ledger, NULL)));
}

static void publisher_sample(struct view *view, const struct moment *moment)
{
	const struct publisher *publisher = publisher_of(view);
	const struct event *event = moment->record->event;

	profiles_add_sample(publisher->profiles, moment);
	if (publisher->prints_report ? !!event->schema :
				       publisher->prints_too || event->kind != EVENT_SAMPLED)
		relay_sample(view, moment);
}

static void publisher_slice(struct view *view, const struct moment *moment,
			    const struct state_slice *slice)
{
	profiles_add_slice(publisher_of(view)->profiles, moment, slice);
	if (publisher_of(view)->prints_too && !publisher_of(view)->prints_report)
		relay_slice(view, moment, slice);
}

/* A gap among the events that are printed shows there too. */
static void publisher_loss(struct view *view, const struct moment *moment, const struct loss *loss)
{
	if (publisher_of(view)->prints_too || loss->unit == LOST_EVENTS ||
	    loss->unit == LOST_RECORDS)
		relay_loss(view, moment, loss);
}

static void publisher_aggregate(struct view *view, const struct moment *moment)
{
	struct publisher *publisher = publisher_of(view);

	metrics_add(publisher->metrics, moment);
	profiles_add_aggregate(publisher->profiles, moment);
	if (publisher->prints_too)
		relay_aggregate(view, moment);
}

static int publisher_refresh(struct view *view, const struct ledger *ledger, u64 now,
			     struct error *err)
{
	struct publisher *publisher = publisher_of(view);

	if (metrics_are_due(publisher->metrics, now))
		publish(publisher, ledger);
	if (profiles_advance(publisher->profiles, ledger, now, false))
		server_wake(publisher->server);
	return relay_refresh(view, ledger, now, err);
}

static int publisher_finish(struct view *view, const struct ledger *ledger, struct error *err)
{
	struct publisher *publisher = publisher_of(view);

	profiles_advance(publisher->profiles, ledger, monotonic_ns(), true);
	server_stop(TAKE(publisher->server));
	return relay_finish(view, ledger, err);
}

static void release(struct publisher *publisher)
{
	server_stop(publisher->server);
	replace_served(publisher, NULL);
	exposition_free(publisher->newest);
	metrics_free(publisher->metrics);
	profiles_free(publisher->profiles);
	free(publisher);
}

static void publisher_free(struct view *view)
{
	struct view *next = publisher_of(view)->relay.next;

	release(publisher_of(view));
	next->free(next);
}

struct view *publisher_create(struct view *next, const struct output *run,
			      const struct publisher_options *options, struct error *err)
{
	struct publisher *publisher = NEW(struct publisher);
	struct view *view = &publisher->relay.view;
	AUTO(out_free) struct out url = {};

	relay_init(&publisher->relay, next);
	view->sample = publisher_sample;
	view->slice = publisher_slice;
	view->loss = publisher_loss;
	view->aggregate = publisher_aggregate;
	view->refresh = publisher_refresh;
	view->finish = publisher_finish;
	view->free = publisher_free;
	view->takes_samples_too = true;
	publisher->prints_too = options->prints_too;
	publisher->prints_report = run->spans->slowest && next->slowest;
	publisher->metrics = metrics_create(run->catalog, run->options);
	publisher->profiles = profiles_create(run);
	publish(publisher, &(struct ledger){});
	publisher->user = (struct server_user){ handle, abandon };
	publisher->server = server_start(&options->address, &publisher->user, &url, err);
	if (!publisher->server) {
		release(publisher);
		return NULL;
	}
	notice("serving %s" METRICS_PATH "%s", out_text(&url),
	       profiles_lack(publisher->profiles) ? "" : " and " PROFILE_PATH);
	return view;
}
