# The names of the system calls of the architecture that the tool is built for.

# A line is SYSCALL(name). The two that are left out are bounds, not calls.
$(BUILD)/syscalls.inc: mk/syscalls.mk
	@mkdir -p $(@D)
	@$(CC) -dM -E -include asm/unistd.h -x c /dev/null | \
		sed -n 's/^#define __NR_\([a-z0-9_]*\) .*/SYSCALL(\1)/p' | \
		grep -v -e '(syscalls)' -e '(arch_specific_syscall)' | sort >$@
	@test -s $@

$(call builds_of,tool/records/schema/number_names): $(BUILD)/syscalls.inc
