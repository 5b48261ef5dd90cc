/* Setting a capture up and taking it down. run/loop.c runs it. */
#include "capture/capture.h"

#include <bpf/libbpf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "base/thread.h"
#include "capture/cost.h"
#include "capture/existing/existing.h"
#include "capture/existing/preamble.h"
#include "capture/filter/blind_spots.h"
#include "capture/opening.h"
#include "capture/plan/stamps.h"
#include "capture/run/checkpoints.h"
#include "capture/run/ending.h"
#include "capture/run/loop.h"
#include "capture/run/print_request.h"
#include "capture/snapshots/snapshots.h"
#include "capture/state.h"
#include "capture/target/family.h"
#include "capture/target/hotplug.h"
#include "capture/threads/sleepers.h"
#include "kernel/events/perf_event.h"
#include "kernel/features.h"
#include "probes/planting/planting.h"
#include "symbols/held/held_files.h"

static struct planting *create_planting(const struct capture *capture,
					const struct probe_options *probes)
{
	const struct target *target = &capture->target;
	const struct planting_options options = {
		.control_map = capture->control.control_map,
		.only_pid =
			probes->confine_uprobes && target->pids.count ? target->pids.items[0] : 0,
		.no_inherit = target->no_inherit,
		.cgroup = target->cgroup_fd,
		.before_exec = target->kind == TARGET_COMMAND,
	};

	return target->kind == TARGET_SYSTEM ? NULL : planting_create(&options);
}

/* A run that only samples can do without BPF: events for each thread serve instead. */
static int follow_target(struct capture *capture, struct error *err)
{
	struct target *target = &capture->target;

	if (capture->options->off_cpu)
		return control_open(&capture->control, target, capture->options, err);
	if (control_filters_events(target) &&
	    control_open(&capture->control, target, capture->options, err)) {
		notice("%s", err->message);
		control_close(&capture->control);
		target->members = NULL;
		target->state = NULL;
		target->sample_filter = -1;
	}
	return 0;
}

static u32_list uprobe_pids(const struct target *target, const struct probe_options *probes)
{
	return probes->confine_uprobes ? target->pids : target->family;
}

static int load_scripts(struct capture *capture, const struct script_options *options,
			struct error *err)
{
	const struct target *target = &capture->target;

	if (stacks_open(&capture->stacks, capture->control.control_map, err))
		return -1;
	capture->host = (struct script_host){
		.control_map = capture->control.control_map,
		.failures_map = capture->control.failures_map,
		.scheduler_map =
			capture->options->off_cpu ? bpf_map__fd(capture->control.scheduler) : -1,
		.copier = capture->stacks.copier.object,
		.cpu_slots = target->cpu_slots,
		.control = capture->control.block,
		.pids = uprobe_pids(target, &options->probes),
		.filters_samplers = control_filters_events(target),
		.pids_are_command = target->kind == TARGET_COMMAND,
		.command_path = target->child.path,
		.planting = create_planting(capture, &options->probes),
	};
	/* A program's pids are those of the initial namespace, and the kernel's would be ours. */
	if (!needs_script_addresses(capture->options) &&
	    !capture->control.block->pid_namespace_level)
		stamps_assign(capture->scripts);
	vec_for_each(script, capture->scripts)
		if (own_programs_load(&capture->own, *script, options, &capture->host, err))
			return -1;
	return stopwatches_open(&capture->stopwatches, capture->scripts, &options->probes,
				capture->control.control_map, err);
}

static int load_programs(struct capture *capture, const struct script_options *options,
			 struct error *err)
{
	struct control *control = &capture->control;
	struct target *target = &capture->target;
	bool failed;

	if (!capture->scripts->count)
		return follow_target(capture, err) ?:
			       stacks_open(&capture->stacks, control->control_map, err);
	if (control_begin(control, target, capture->options, err))
		return -1;
	failed = load_scripts(capture, options, err);
	/* If both fail, the tracker's error tells more. */
	if (control_finish(control, target, err) || failed ||
	    stopwatches_attach(&capture->stopwatches, err))
		return -1;
	capture->host.pids = uprobe_pids(target, &options->probes); /* it may have grown */
	capture->snapshots = snapshots_create(capture->scripts, control->block, err);
	return capture->snapshots ? 0 : -1;
}

static void register_handlers(struct capture *capture)
{
	const struct needs *needs = &capture->plan.needs;
	const bool has_twins = capture->drain.probe_time.state != TWINS_NONE;

	capture->sideband = sideband_create(&capture->target, capture->options->is_unhurried);
	if (needs->program_details && kernel_has(FEATURE_PROGRAM_IDS))
		sideband_register(capture->sideband, &program_handler, false);
	else if (capture->options->is_unhurried && has_twins)
		sideband_register(capture->sideband, &load_handler, false);
	if (needs->new_build_ids)
		sideband_register(capture->sideband, &file_handler, !needs->all_tasks);
	if (needs->command_lines)
		sideband_register(capture->sideband, &command_line_handler, !needs->all_tasks);
}

/* If this fails, the processes that exist at the end are looked at instead. */
static void watch_for_32_bit(struct capture *capture)
{
	struct error ignored;

	if (capture->target.kind == TARGET_SYSTEM &&
	    blind_spots_hook_system_calls(&capture->set, capture->scripts) &&
	    control_can_filter_events())
		control_watch_execs(&capture->control, &capture->target, capture->options,
				    &ignored);
}

static int set_up(struct capture *capture, const struct script_options *script_options,
		  struct error *err)
{
	const struct capture_options *options = capture->options;

	if (options->off_cpu && kernel_require_basic(FEATURE_BASELINE, err))
		return error_prefix(err, "--off-cpu");
	if (target_open(&capture->target, &options->target, options->command_to_stderr, err))
		return -1;
	family_find(&capture->target);
	event_set_init(&capture->set, &capture->target);
	capture->hotplug = hotplug_open();
	if (plan_events(&capture->plan, err) || load_programs(capture, script_options, err) ||
	    plan_scripts(&capture->plan, capture->control.scheduler, err))
		return -1;
	if (options->off_cpu && !options->wishes.bare_switches &&
	    capture->target.kind != TARGET_COMMAND &&
	    thread_listing_open(&capture->listing, capture->control.control_map, err))
		return -1;
	watch_for_32_bit(capture);
	probe_time_plan(&capture->drain.probe_time, &capture->set, capture->scripts);
	register_handlers(capture);
	stacks_plan(&capture->stacks);
	if (open_event_sets(&capture->target, &capture->set, sideband_events(capture->sideband),
			    options->ring_size, err))
		return -1;
	capture->drain = (struct drain){
		.set = &capture->set,
		.control = &capture->control,
		.order = capture->order,
		.overflow.limit = overflow_limit(&capture->set, options->ring_size,
						 options->data_to_terminal),
		.self_pid = getpid(),
		.include_self = options->target.include_self,
		.probe_time = capture->drain.probe_time,
		.start_time = UINT64_MAX,
	};
	if (capture->target.sample_filter < 0)
		return 0;
	capture->catch_up = catch_up_create(&capture->set, &capture->control, err);
	return capture->catch_up ? 0 : -1;
}

static void *open_task_event(void *unused)
{
	const struct perf_event_attr attr = perf_attr_dummy();

	perf_can_open(&attr);
	return unused;
}

/* The kernel then stays ready for a second. */
void capture_warm_up(void)
{
	pthread_t thread;

	if (!thread_start(&thread, open_task_event, NULL))
		pthread_detach(thread);
}

struct capture *capture_create(const struct capture_options *options, const script_list *scripts,
			       const struct script_options *script_options, struct catalog *catalog,
			       struct error *err)
{
	struct capture *capture = NEW(struct capture);

	capture->options = options;
	capture->scripts = scripts;
	capture->catalog = catalog;
	capture->plan = (struct plan){ options, scripts, catalog, .set = &capture->set };
	capture->stacks = (struct stacks){ options, scripts, .set = &capture->set };
	capture->control = CONTROL_CLOSED;
	capture->own.are_built_in = options->scripts_are_built_in;
	capture->order = order_create(catalog);
	capture->kernel = running_kernel_create(KERNEL_AS_IT_IS);
	capture->hotplug = capture->statistics = -1;
	if (set_up(capture, script_options, err) == 0)
		return capture;
	capture_close(capture);
	return NULL;
}

static void describe(const struct capture *capture, u32 probes, struct out *out)
{
	const char *separator = " with ";
	u32 tracepoints = 0;

	target_describe(&capture->target, out);
	if (probes) {
		out_printf(out, "%s%u probe%s", separator, probes, probes > 1 ? "s" : "");
		separator = ", ";
	}
	vec_for_each(each, &capture->set.sources) {
		const struct source *source = *each;

		if ((source->role != ROLE_SAMPLER && source->role != ROLE_SAMPLES) ||
		    source->attr.context_switch || source->only_in_probes)
			continue;
		if (source->attr.type == PERF_TYPE_TRACEPOINT && ++tracepoints > 3)
			continue;
		out_printf(out, "%s%s", separator, source->name);
		if (source->attr.freq)
			out_printf(out, " at %llu Hz", source->attr.sample_freq);
		separator = ", ";
	}
	if (tracepoints > 3)
		out_printf(out, " and %u more", tracepoints - 3);
}

int capture_attach(struct capture *capture, struct out *description, struct error *err)
{
	const struct reader_wishes *wishes = &capture->options->wishes;
	u32 probes = 0;

	if (capture->plan.needs.new_build_ids &&
	    held_files_start(wishes->source_lines || wishes->inlined_calls, err))
		return -1;
	if (sideband_start(capture->sideband, capture->control.bell, err))
		return -1;
	preamble_add(capture);
	if (!capture->plan.needs.kernel_symbols)
		running_kernel_free(TAKE(capture->kernel));
	vec_for_each(script, capture->scripts) {
		const int attached = probes_attach(*script, &capture->host, err);

		if (attached < 0)
			return -1;
		probes += attached;
	}
	if (planting_start(capture->host.planting, err))
		return -1;
	if (capture->options->cost && (capture->statistics = cost_start(err)) < 0)
		return -1;
	probe_time_update(&capture->drain.probe_time, &capture->set, &capture->target);
	catch_up_start(capture->catch_up);
	blind_spots_announce(&capture->set);
	capture->has_32_bit =
		blind_spots_find_32_bit(&capture->set, &capture->target, capture->scripts);
	describe(capture, probes, description);
	return 0;
}

int capture_start(struct capture *capture, struct error *err)
{
	ending_arm(capture->control.block);
	print_request_arm();
	if (capture->options->checkpoint_ns)
		checkpoints_arm();
	vec_for_each(script, capture->scripts)
		if (probes_run_begin(*script, err))
			return -1;
	capture->drain.start_time = monotonic_ns();
	event_set_start(&capture->set);
	control_start(&capture->control);
	if (capture->listing.object && sleepers_add(&capture->listing, &capture->drain, err))
		return -1;
	thread_listing_close(&capture->listing);
	return 0;
}

int capture_run(struct capture *capture, struct record_sink *sink, struct error *err)
{
	return loop_run(capture, stacks_start(&capture->stacks, &capture->plan, sink), err);
}

struct running_kernel *capture_kernel(const struct capture *capture)
{
	return capture->kernel;
}

void capture_report(struct capture *capture)
{
	const bool has_rows = capture->snapshots && snapshots_had_rows(capture->snapshots);

	if (capture->has_32_bit)
		notice("the target has a 32-bit process, and the kernel's hooks for each system "
		       "call do not fire for it: probe its libc, or use raw_syscalls");
	else
		blind_spots_explain_silence(&capture->set, capture->scripts,
					    !capture->drain.has_results && !has_rows);
	blind_spots_name_survivors(&capture->set, &capture->target);
	if (capture->options->cost)
		cost_report(capture->scripts);
}

void capture_stop(void)
{
	ending_now();
}

int capture_close(struct capture *capture)
{
	const int status = capture->command_status;

	ending_disarm();
	guard_close(&capture->hotplug);
	guard_close(&capture->statistics);
	sideband_free(capture->sideband);
	stacks_close(&capture->stacks);
	held_files_stop(capture->options->wishes.recording);
	catch_up_free(capture->catch_up);
	event_set_free(&capture->set);
	target_close(&capture->target);
	planting_close(capture->host.planting);
	if (capture->snapshots)
		snapshots_free(capture->snapshots);
	stopwatches_close(&capture->stopwatches);
	thread_listing_close(&capture->listing);
	control_close(&capture->control);
	own_programs_free(&capture->own);
	stack_intake_free(&capture->drain.stacks);
	overflow_free(&capture->drain.overflow);
	probe_time_free(&capture->drain.probe_time);
	vec_free(&capture->drain.gaps);
	order_free(capture->order);
	running_kernel_free(capture->kernel);
	free(capture);
	return status;
}
