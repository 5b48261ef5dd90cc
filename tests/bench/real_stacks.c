#include "real_stacks.h"

#include <regex.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <ucontext.h>

#define PERIOD_US 20
#define NESTING 10

extern u8 *__libc_stack_end; /* NOLINT(bugprone-reserved-identifier): the loader's */

static struct real_stack stacks[REAL_STACKS];
static volatile sig_atomic_t taken;

/* By perf's number. */
static u64 register_in(const mcontext_t *context, u32 number)
{
#ifdef __x86_64__
	static const u8 words[PERF_REG_X86_64_MAX] = {
		REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI,
		REG_RDI, REG_RBP, REG_RSP, REG_RIP, [PERF_REG_X86_R8] = REG_R8,
		REG_R9,	 REG_R10, REG_R11, REG_R12, REG_R13,
		REG_R14, REG_R15,
	};

	return context->gregs[words[number]];
#define STACK_POINTER PERF_REG_X86_SP
#define PROGRAM_COUNTER PERF_REG_X86_IP
#else
	if (number < PERF_REG_ARM64_SP)
		return context->regs[number];
	return number == PERF_REG_ARM64_SP ? context->sp : context->pc;
#define STACK_POINTER PERF_REG_ARM64_SP
#define PROGRAM_COUNTER PERF_REG_ARM64_PC
#endif
}

static void take_one(int number, siginfo_t *info, void *interrupted)
{
	const mcontext_t *context = &((const ucontext_t *)interrupted)->uc_mcontext;
	const u64 size = (uintptr_t)__libc_stack_end - register_in(context, STACK_POINTER);
	struct real_stack *stack = &stacks[taken];
	u32 count = 0;

	(void)number;
	(void)info;
	if (taken == REAL_STACKS || size < REAL_STACK_LEAST || size > REAL_STACK_MOST)
		return;
	stack->ip = register_in(context, PROGRAM_COUNTER);
	for (u64 left = ALL_REGISTERS; left; left &= left - 1)
		stack->registers[count++] = register_in(context, __builtin_ctzll(left));
	stack->size = size;
	memcpy(stack->bytes, __libc_stack_end - size, size);
	taken++;
}

/* Where in a group the next one stands decides from where the parser calls itself. */
static void add_pattern(struct out *text, u32 nesting)
{
	static const char *const atoms[] = { "a", "b*", "[c-f]+", "g{1,3}", "h|i", ".?" };
	const u32 count = 1 + random() % 3, inner = random() % count;

	for (u32 i = 0; i < count; i++) {
		if (!nesting || i != inner) {
			out_string(text, atoms[random() % ARRAY_SIZE(atoms)]);
			continue;
		}
		out_char(text, '(');
		add_pattern(text, nesting - 1);
		out_char(text, ')');
	}
}

const struct real_stack *real_stacks_take(void)
{
	const struct timeval period = { .tv_usec = PERIOD_US };
	struct out text = {};
	regex_t compiled;

	sigaction(SIGALRM, &(struct sigaction){ .sa_sigaction = take_one, .sa_flags = SA_SIGINFO },
		  NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL);
	while (taken < REAL_STACKS) {
		text.size = 0;
		add_pattern(&text, NESTING);
		if (!regcomp(&compiled, out_text(&text), REG_EXTENDED))
			regfree(&compiled);
	}
	setitimer(ITIMER_REAL, &(struct itimerval){}, NULL);
	out_free(&text);
	return stacks;
}
