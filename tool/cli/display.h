/* The timeline and its view, set up as the options ask. */
#pragma once

#include "cli/contents.h"
#include "cli/options/options.h"

struct capture_options;
struct display;

/* Asks the capture for the records that the display will need. */
void display_wants(const struct display_options *options, struct capture_options *capture);

/* Refuses an option that would change nothing in the view of this stream. */
int display_check_options(const struct display_options *options, const struct premises *premises,
			  const struct stream_contents *contents, struct error *err);

/* Both arguments must outlive the display. With no options, it only keeps the ledger. */
struct display *display_create(const struct catalog *catalog, const struct display_options *options,
			       struct error *err);
struct record_sink *display_sink(struct display *display);
struct ledger *display_ledger(struct display *display);

/* The closing summary, on standard error. */
void display_report(const struct display *display);

void display_free(struct display *display);
