#include "timeline/names/user_names.h"

#include "base/alloc.h"
#include "base/clock.h"

static struct dso *jit_of(struct user_names *names, struct process *process)
{
	if (!process->jit)
		process->jit = &dso_set_new_jit(names->dsos, process->pid)->refs;
	return dso_of(process->jit);
}

static enum runtime runtime_of(const struct process *process)
{
	range_map_for_each(range, &process->mappings)
		if (dso_of(range->object)->runtime && !dso_of(range->object)->jit.pid)
			return dso_of(range->object)->runtime;
	return RUNTIME_NONE;
}

static u32 remember_unnamed(struct user_names *names, const struct name_query *query,
			    const struct unnamed_address *key)
{
	struct interned *entry = intern_find(&names->unnamed, key, sizeof(*key));
	const struct process *process;

	if (entry || names->unnamed.entries.count == UNNAMED_ADDRESSES_MAX)
		return entry ? entry->index + 1 : 0;
	process = tasks_find_process(names->tasks, query->pid);
	if (process && !key->jit->runtime)
		key->jit->runtime = runtime_of(process);
	refcount_get(&key->jit->refs);
	entry = intern_bytes(&names->unnamed, key, sizeof(*key));
	entry->value = query->time;
	return entry->index + 1;
}

static bool find(struct user_names *names, const struct name_query *query, struct dso *dso,
		 u64 address, u64 offset, struct code_name *name)
{
	const struct user_symbol place = {
		.pid = query->pid,
		.flags = dso->jit.pid ? USER_SYMBOL_OF_JIT : 0,
		.time = query->past,
		.address = address,
	};
	const bool found = dso_find_name(dso, offset, query->time, query->now, name);

	if (names->listener)
		names->listener->hear(names->listener, dso, place, found ? name : NULL);
	return found;
}

/*
 * JIT code may lie in a file, such as a memfd that is mapped once to write and once to run. And a
 * runtime may name code in its own, stripped, binary.
 */
static struct dso *jit_behind(struct user_names *names, u32 pid, const struct dso *file)
{
	struct process *process = tasks_find_process(names->tasks, pid);

	if (!process || !pid || file->jit.pid || file->name[0] != '/')
		return NULL;
	return dso_may_hold_jit(file) ? jit_of(names, process) : dso_of(process->jit);
}

void user_names_describe(struct user_names *names, const struct name_query *query,
			 struct frame *frame)
{
	const u64 address = frame->address;
	struct code_name name;
	bool found = find(names, query, frame->file, address, frame->file_offset, &name);
	struct dso *jit = found ? NULL : jit_behind(names, query->pid, frame->file);
	u32 number;

	if (jit && find(names, query, jit, address, address, &name)) {
		found = true;
		frame->file = jit;
		frame->file_offset = address;
	}
	frame->dso = dso_shown_name(frame->file);
	if (found) {
		frame->symbol = name.name;
		frame->offset = frame->file_offset - name.origin;
		return;
	}
	if (frame->file->jit.pid)
		jit = frame->file;
	else if (!jit || !dso_may_hold_jit(frame->file))
		return;
	jit->is_anonymous |= jit == frame->file;
	number = remember_unnamed(names, query, &(struct unnamed_address){ jit, address });
	if (jit->sources->live || jit->late)
		frame->unnamed = number;
}

void user_names_take_mapping(struct user_names *names, const struct mapped_file *mapped)
{
	struct process *process =
		mapped->pid ? tasks_find_process(names->tasks, mapped->pid) : NULL;

	if (!process)
		return;
	if (path_is_jit_dump(mapped->path))
		jit_code_add_dump(&jit_of(names, process)->jit, mapped);
	if (names->dsos->sources.live && strstr(mapped->path, "/libjvm.so"))
		jit_of(names, process)->jit.omits_frame_pointers =
			jvm_omits_frame_pointers(mapped->pid);
}

static struct dso *dso_at(struct user_names *names, const struct user_symbol *symbol)
{
	struct process *process = tasks_find_process(names->tasks, symbol->pid);
	const struct range *range =
		tasks_find_range(names->tasks, symbol->pid, symbol->time, symbol->address);
	struct dso *dso;

	/* Without the past, a name in code that has been replaced would go to the new code. */
	if (symbol->time && !names->tasks->history.enabled && process &&
	    symbol->time < process->replaced_at)
		return NULL;
	if (!range && process)
		range = range_map_find(&process->before_exec, symbol->address);
	dso = range ? dso_of(range->object) : NULL;
	if (!dso || dso->jit.pid || !(symbol->flags & USER_SYMBOL_OF_JIT))
		return dso;
	return process && process->pid ? jit_of(names, process) : NULL;
}

void user_names_take_symbols(struct user_names *names, const struct record *record)
{
	struct cursor body = cursor_over(record->body, record->body_size);
	struct user_symbol symbol;
	struct code_name name;

	while (user_symbol_next(&body, &symbol, &name)) {
		struct dso *dso = dso_at(names, &symbol);
		struct refcount *label;
		bool is_pointed_at;

		if (!dso)
			continue;
		/* A file's names may come only once, and frames that point at them are cached. */
		is_pointed_at = !dso->jit.pid && !names->makes_no_frames;
		if (!dso->is_recorded && is_pointed_at)
			vec_push(&names->owned, refcount_get(&dso->refs));
		dso->is_recorded = true;
		label = label_put(&dso->recorded, &name);
		if (label && is_pointed_at)
			vec_push(&names->owned, refcount_get(label));
	}
}

void user_names_repeat(struct user_names *names, u32 pid, u64 address, struct out *body)
{
	const struct range *range = tasks_find_range(names->tasks, pid, 0, address);
	const struct process *process = tasks_find_process(names->tasks, pid);
	struct user_symbol place = { .pid = pid, .address = address };
	struct code_name name = { .name = "" };
	const struct dso *dso, *jit;

	if (!range || !process)
		return;
	dso = dso_of(range->object);
	jit = dso->jit.pid ? dso : dso_of(process->jit);
	if (dso == jit || !label_find(&dso->recorded, address - range->bias, &name))
		place.flags =
			jit && label_find(&jit->recorded, address, &name) ? USER_SYMBOL_OF_JIT : 0;
	if (*name.name || dso->is_recorded)
		user_symbol_write(body, place, &name);
}

void user_names_take_late_symbols(struct user_names *names, const struct record *record)
{
	struct cursor body = cursor_over(record->body, record->body_size);
	const u64 number = cursor_u64(&body);
	struct range_map *labels = table_get(&names->late, number);
	struct user_symbol symbol;
	struct code_name name;

	if (!labels)
		table_put(&names->late, number, labels = NEW(struct range_map));
	while (user_symbol_next(&body, &symbol, &name)) {
		struct dso *dso = *name.name ? NULL : dso_at(names, &symbol);

		if (dso && dso->jit.pid)
			dso->late = labels;
		label_put(labels, &name);
	}
}

void user_names_finish(struct user_names *names)
{
	const u64 now = monotonic_ns();

	for (u32 number = 1; number <= names->unnamed.entries.count; number++)
		jit_code_read(&user_names_unnamed(names, number)->jit->jit, &names->dsos->sources,
			      now);
}

bool user_names_find_late(struct user_names *names, u32 number, struct code_name *name)
{
	const struct unnamed_address *place = user_names_unnamed(names, number);

	return dso_find_name(place->jit, place->address,
			     names->unnamed.entries.items[number - 1]->value, 0, name);
}

static bool has_unnamed_before(const struct user_names *names, u64 round)
{
	for (u32 number = 1; number <= names->unnamed.entries.count; number++)
		if (user_names_unnamed(names, number)->jit->sent_round < round)
			return true;
	return false;
}

void user_names_forget_unnamed(struct user_names *names, u64 round)
{
	struct intern kept = {};

	if (!has_unnamed_before(names, round))
		return;
	vec_for_each(entry, &names->unnamed.entries) {
		const struct unnamed_address *place = (const void *)(*entry)->bytes;

		if (place->jit->sent_round < round)
			refcount_put(&place->jit->refs);
		else
			intern_bytes(&kept, place, sizeof(*place))->value = (*entry)->value;
	}
	intern_free(&names->unnamed);
	names->unnamed = kept;
}

static void free_labels(void *labels)
{
	range_map_free(labels);
	free(labels);
}

void user_names_free(struct user_names *names)
{
	for (u32 number = 1; number <= names->unnamed.entries.count; number++)
		refcount_put(&user_names_unnamed(names, number)->jit->refs);
	intern_free(&names->unnamed);
	vec_for_each(object, &names->owned)
		refcount_put(*object);
	vec_free(&names->owned);
	table_free(&names->late, free_labels);
}
