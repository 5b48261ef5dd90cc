/* Unwinds a copy of its own stack again and again, and prints the frames and the ns for one walk.
 */
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files/proc_maps.h"
#include "symbols/dso_set.h"
#include "symbols/unwind/walk.h"

#define WALKS 200000
#define OWN_FRAMES 15

static struct dso_set files;
static struct range_map mappings;
static struct step_cache cache;
static struct user_stack stack;
static const u8 *top;

static void read_mappings(void)
{
	struct proc_maps maps = proc_maps_open(getpid());

	for (struct proc_mapping mapping; proc_maps_next(&maps, &mapping);) {
		const struct file_identity identity = { .mapped.path = mapping.path };

		if (mapping.prot & PROT_EXEC && mapping.path[0] == '/')
			range_map_set(
				&mappings,
				(struct range){ .start = mapping.start,
						.end = mapping.end,
						.bias = mapping.start - mapping.offset,
						.object = &dso_set_file(&files, &identity)->refs });
	}
	proc_maps_close(&maps);
}

static NEVER_INLINE void measure(void)
{
	struct utsname names;
	struct unwind start = {};
	struct user_space space = { .mappings = &mappings, .version = 1 };
	struct timespec before, after;
	u64 pointer;

	uname(&names);
	start.arch = space.arch = unwind_arch_named(names.machine);
#ifdef __x86_64__
	__asm__ volatile("lea 0(%%rip), %0; mov %%rsp, %1; mov %%rbp, %2"
			 : "=r"(start.pc), "=r"(start.stack), "=r"(pointer));
#else
	__asm__ volatile("adr %0, .; mov %1, sp; mov %2, x29"
			 : "=r"(start.pc), "=r"(start.stack), "=r"(pointer));
#endif
	start.stack_start = start.registers[start.arch->stack_pointer] = (uintptr_t)start.stack;
	start.stack_size = top - start.stack;
	start.registers[start.arch->frame_pointer] = pointer;
	start.known = 1U << start.arch->stack_pointer | 1U << start.arch->frame_pointer;
	for (int walk = -1; walk < WALKS; walk++) {
		if (!walk)
			clock_gettime(CLOCK_THREAD_CPUTIME_ID, &before);
		user_stack_walk(&cache, &space, &(struct stack_evidence){ .start = &start },
				&stack);
	}
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &after);
	printf("%u %llu\n", stack.is_whole ? stack.depth : 0,
	       (nanoseconds_of(&after) - nanoseconds_of(&before)) / WALKS);
}

static NEVER_INLINE void descend(int depth)
{
	volatile int kept = depth;

	if (depth > 1)
		descend(depth - 1);
	else
		measure();
	(void)kept;
}

int main(int argc, char **argv)
{
	top = (const u8 *)(argv + argc);
	read_mappings();
	descend(OWN_FRAMES);
	return 0;
}
