/* The flamegraph view: a profile's picture, coloured by where each frame ran or waited. */
#include "base/guard.h"
#include "views/profile/flames.h"

/* A frame has the colour of time off the CPU if this much of its time is. */
#define OFF_CPU_SHARE 0.9

enum paint_kind {
	PAINT_USER = LEVEL_USER,
	PAINT_KERNEL = LEVEL_KERNEL,
	PAINT_BPF = LEVEL_BPF,
	PAINT_TASK = LEVEL_TASK,
	PAINT_OFF_CPU_USER,
	PAINT_OFF_CPU_KERNEL,
	PAINT_WAITING,
	PAINTS
};

static const struct paint paints[PAINTS] = {
	[PAINT_USER] = { "user", "user", 246, 194, 84 },
	[PAINT_KERNEL] = { "kernel", "kernel", 240, 132, 104 },
	[PAINT_BPF] = { "bpf", "BPF", 122, 200, 124 },
	[PAINT_TASK] = { "task", NULL, 212, 214, 220 },
	[PAINT_OFF_CPU_USER] = { "off-cpu", "off-CPU, user", 164, 210, 242 },
	[PAINT_OFF_CPU_KERNEL] = { "off-cpu kernel", "off-CPU, kernel", 112, 164, 228 },
	[PAINT_WAITING] = { "waiting", "waiting for a CPU", 190, 160, 232 },
};

/* A box's first amount is its time off the CPU. */
static enum paint_kind paint_of(const struct box *box)
{
	const enum level_kind kind = box->level.kind;

	if (kind == LEVEL_STATE + THREAD_WAITING)
		return PAINT_WAITING;
	if (kind == LEVEL_STATE + THREAD_BLOCKED)
		return PAINT_OFF_CPU_KERNEL;
	if (kind >= LEVEL_TASK)
		return PAINT_TASK;
	if (box->amounts[0] > box->width * OFF_CPU_SHARE)
		return kind == LEVEL_USER ? PAINT_OFF_CPU_USER : PAINT_OFF_CPU_KERNEL;
	return (enum paint_kind)kind;
}

/* The shade is a hash of the name, so neighbours differ and a function always looks the same. */
static struct paint shaded(const struct flames *flames, const struct box *box)
{
	const enum paint_kind kind = paint_of(box);
	const int shade = kind == PAINT_TASK ?
				  0 :
				  (int)(hash_bytes(box->level.name, box->level.size) % 25) - 16;
	struct paint paint = paints[kind];

	(void)flames;
	paint.red += shade / 2;
	paint.green += shade;
	paint.blue += shade;
	return paint;
}

static void put_weight(struct out *out, const struct profile *profile, double weight)
{
	out_weight(out, profile_unit(profile, profile->origin), weight);
}

static void describe(struct out *out, const struct flames *flames, const struct box *box)
{
	put_weight(out, flames->context, box->width);
	out_printf(out, ", %.2f%%", 100 * box->width / flames->total);
	if (box->amounts[0]) {
		out_string(out, "; off-CPU ");
		put_weight(out, flames->context, box->amounts[0]);
	}
}

static bool is_off_cpu(struct path path)
{
	struct level leaf = {};

	while (path_next(&path, &leaf))
		;
	return leaf.kind == LEVEL_STATE + THREAD_WAITING ||
	       leaf.kind == LEVEL_STATE + THREAD_BLOCKED;
}

static void lay_out(struct flames *flames, const struct profile *profile)
{
	u32 used = 0;

	vec_for_each(path, &profile->paths)
		flames->total += (double)path->weight;
	vec_for_each(path, &profile->paths) {
		const double weight = (double)path->weight;

		flames_add(flames, *path, weight,
			   (double[FLAME_AMOUNTS]){ is_off_cpu(*path) ? weight : 0 });
	}
	flames_end(flames);
	vec_for_each(box, &flames->boxes)
		used |= 1U << paint_of(box);
	for (u32 kind = 0; kind < PAINTS; kind++)
		if (paints[kind].legend && used >> kind & 1)
			vec_push(&flames->legend, paints[kind]);
}

static int flamegraph_finish(struct view *view, const struct ledger *ledger, struct error *err)
{
	struct profile *profile = profile_of(view);
	struct output *output = &profile->counter.output;
	const char *span = counter_span_name(&profile->counter);
	AUTO(flames_free)
	struct flames flames = { .paint = shaded, .describe = describe, .context = profile };

	profile_sort(profile);
	lay_out(&flames, profile);
	out_string(&flames.title,
		   output->spans->off_cpu ? "Time on and off the CPU" : "Flame graph");
	if (span)
		out_printf(&flames.title, " during %s", span);
	put_weight(&flames.subtitle, profile, flames.total);
	describe_gaps(&flames.footer, ledger);
	return flames_write(&flames, output, err);
}

const struct view_type flamegraph_view = PROFILE_VIEW("flamegraph", flamegraph_finish, true);
