/* A live run: the source of records. */
#pragma once

#include "capture/options.h"
#include "records/stream/catalog.h"
#include "records/stream/record.h"
#include "script/script.h"
#include "symbols/kernel/running_kernel.h"

struct capture;

/*
 * The machine's first perf event on a task waits for RCU, and loading a script opens one. This has
 * that wait pass while the scripts are compiled and opened.
 */
void capture_warm_up(void);

/*
 * Loads the scripts, opens the events and fills the catalog, which must not change from then on:
 * several threads read it. Nothing is traced yet.
 */
struct capture *capture_create(const struct capture_options *options, const script_list *scripts,
			       const struct script_options *script_options, struct catalog *catalog,
			       struct error *err);

/* Attaches the probes, which do nothing yet, and describes what they will trace. */
int capture_attach(struct capture *capture, struct out *description, struct error *err);

/* Starts tracing, so the rings begin to fill. The command has not called exec yet. */
int capture_start(struct capture *capture, struct error *err);

/*
 * Starts the command, and feeds `sink` on the output thread until the run ends. The caller finishes
 * the sink.
 */
int capture_run(struct capture *capture, struct record_sink *sink, struct error *err);

/* In a recorded run, the kernel's symbols that capture_attach() read. The capture owns them. */
struct running_kernel *capture_kernel(const struct capture *capture);

/* The closing notices: why a result is empty, whom the target has left behind, and --cost. */
void capture_report(struct capture *capture);

/* Makes capture_run() wind up, as a signal would. Any thread may call it. */
void capture_stop(void);

/* Ends the command if it still runs. Returns its exit status if it ended by itself, else 0. */
int capture_close(struct capture *capture);
