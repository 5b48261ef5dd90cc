#include "records/schema/number_names.h"

#include <asm/unistd.h>
#include <string.h>

#include "base/alloc.h"

/* The kernel's numbers; libc's SIGRTMIN is higher. */
#define FIRST_REAL_TIME_SIGNAL 32
#define LAST_SIGNAL 64

/* From here on all architectures number their calls alike, and the build's headers may be old. */
#define FIRST_RECENT_SYSCALL 451
static const char *const recent_syscalls[] = {
	"cachestat",	     "fchmodat2",	  "map_shadow_stack", "futex_wake",
	"futex_wait",	     "futex_requeue",	  "statmount",	      "listmount",
	"lsm_get_self_attr", "lsm_set_self_attr", "lsm_list_modules", "mseal",
	"setxattrat",	     "getxattrat",	  "listxattrat",      "removexattrat",
	"open_tree_attr",    "file_getattr",	  "file_setattr",
};

static const struct syscall_name header_syscalls[] = {
#define SYSCALL(name) { #name, __NR_##name },
#include "syscalls.inc"
#undef SYSCALL
};

static bool become_enum(struct field *field)
{
	if (field->kind != FIELD_INTEGER || field->size > sizeof(u64))
		return false;
	field->kind = FIELD_ENUM;
	return true;
}

static void add_name(struct field *field, char *name, u64 value)
{
	vec_push(&field->enumerators, (struct enumerator){ name, value });
}

bool syscall_at(size_t index, struct syscall_name *call)
{
	const size_t recent = index - ARRAY_SIZE(header_syscalls);

	if (index < ARRAY_SIZE(header_syscalls))
		*call = header_syscalls[index];
	else if (recent < ARRAY_SIZE(recent_syscalls))
		*call = (struct syscall_name){ recent_syscalls[recent],
					       FIRST_RECENT_SYSCALL + recent };
	else
		return false;
	return true;
}

/* Newer headers repeat the recent calls, which does no harm. */
void field_name_syscalls(struct field *field)
{
	struct syscall_name call;

	if (become_enum(field))
		for (size_t i = 0; syscall_at(i, &call); i++)
			add_name(field, xstrdup(call.name), call.number);
}

void field_name_signals(struct field *field)
{
	if (!become_enum(field))
		return;
	for (int number = 1; number < FIRST_REAL_TIME_SIGNAL; number++)
		add_name(field, xasprintf("SIG%s", sigabbrev_np(number)), number);
	for (int number = FIRST_REAL_TIME_SIGNAL; number <= LAST_SIGNAL; number++)
		add_name(field, xasprintf("SIGRT_%d", number - FIRST_REAL_TIME_SIGNAL), number);
}

void field_await_probes(struct field *field)
{
	field->is_probe = become_enum(field);
}
