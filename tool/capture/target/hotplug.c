#include "capture/target/hotplug.h"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>

#include "base/containers/cursor.h"
#include "base/guard.h"

#define KERNEL_UEVENTS 1

#define DEVICES "online@/devices/system/"

static const char prefix[] = DEVICES "cpu/cpu";

/* Else a storm of other uevents, as when containers start, could crowd one of ours out. */
static int ignore_other_uevents(int fd)
{
	const u32 at = strlen(DEVICES);
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ntohl(load_u32(prefix)), 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, at),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ntohl(load_u32(prefix + at)), 0, 1),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	const struct sock_fprog filter = { ARRAY_SIZE(code), code };

	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter));
}

int hotplug_open(void)
{
	const struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_UEVENTS };
	AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
				   NETLINK_KOBJECT_UEVENT);

	if (fd < 0 || ignore_other_uevents(fd) ||
	    bind(fd, (const struct sockaddr *)&address, sizeof(address)))
		return -1;
	return take_fd(&fd);
}

bool hotplug_next_online(int fd, u32 *cpu)
{
	for (;;) {
		struct sockaddr_nl sender = {};
		socklen_t sender_size = sizeof(sender);
		char text[128] = "";

		if (recvfrom(fd, text, sizeof(text) - 1, 0, (struct sockaddr *)&sender,
			     &sender_size) < 0) {
			if (errno != ENOBUFS)
				return false;
		} else if (!sender.nl_pid && strncmp(text, prefix, strlen(prefix)) == 0) {
			*cpu = strtoul(text + strlen(prefix), NULL, 10);
			return true;
		}
	}
}
