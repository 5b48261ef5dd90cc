#include "capture/target/hotplug.h"

#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>

#include "base/guard.h"

#define KERNEL_UEVENTS 1

int hotplug_open(void)
{
	const struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_UEVENTS };
	AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
				   NETLINK_KOBJECT_UEVENT);

	if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)))
		return -1;
	return take_fd(&fd);
}

bool hotplug_next_online(int fd, u32 *cpu)
{
	static const char prefix[] = "online@/devices/system/cpu/cpu";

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
