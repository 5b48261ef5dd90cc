/*
 * Another user of BPF. `bpf_user exists ID...` prints the ids that are loaded. `bpf_user load NAME
 * US` loads a program and prints its id, then unloads it after US microseconds, or if -1 at end of
 * input.
 */
#include <linux/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int bpf(int command, union bpf_attr *attr)
{
	return syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static int load(const char *name, long life_us)
{
	static const struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	static union bpf_attr attr, query;
	static struct bpf_prog_info info;

	attr.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	attr.insn_cnt = 2;
	attr.insns = (unsigned long)code;
	attr.license = (unsigned long)"GPL";
	snprintf(attr.prog_name, sizeof(attr.prog_name), "%s", name);
	query.info.bpf_fd = bpf(BPF_PROG_LOAD, &attr);
	query.info.info_len = sizeof(info);
	query.info.info = (unsigned long)&info;
	if (bpf(BPF_OBJ_GET_INFO_BY_FD, &query))
		return 1;
	if (life_us >= 0) {
		if (life_us)
			usleep(life_us);
		close(query.info.bpf_fd);
	}
	printf("%u\n", info.id);
	fflush(stdout);
	while (life_us < 0 && getchar() != EOF)
		;
	return 0;
}

int main(int argc, char **argv)
{
	static union bpf_attr attr;

	if (argc == 4 && strcmp(argv[1], "load") == 0)
		return load(argv[2], strtol(argv[3], NULL, 10));
	for (int i = 2; i < argc; i++) {
		attr.prog_id = strtoul(argv[i], NULL, 10);
		if (bpf(BPF_PROG_GET_FD_BY_ID, &attr) >= 0)
			puts(argv[i]);
	}
	return 0;
}
