#include "capture/threads/listing.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/embed.h"
#include "base/guard.h"
#include "script/script.h"

EMBED_PROG(threads);

int thread_listing_open(struct thread_listing *listing, int control_map, struct error *err)
{
	struct bpf_object *object =
		object_open(threads_prog, EMBEDDED_SIZE(threads_prog), BTL_PREFIX "threads");

	listing->object = object;
	if (!object ||
	    bpf_map__reuse_fd(bpf_object__find_map_by_name(object, BTL_STRING(BTL_CONTROL_MAP)),
			      control_map))
		return fail_errno(err, "cannot set up the program that lists threads");
	if (object_load(object, "the program that lists threads", err))
		return -1;
	listing->link = bpf_program__attach_iter(bpf_object__next_program(object, NULL), NULL);
	return listing->link ? 0 : fail_errno(err, "cannot attach the program that lists threads");
}

void thread_listing_close(struct thread_listing *listing)
{
	bpf_link__destroy(TAKE(listing->link));
	bpf_object__close(TAKE(listing->object));
}

int thread_listing_read(const struct thread_listing *listing,
			void (*visit)(const struct listed_thread *thread, void *context),
			void *context, struct error *err)
{
	AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(listing->link));
	struct listed_thread thread;
	ssize_t size = -1;

	while (fd >= 0 && (size = read(fd, &thread, sizeof(thread))) == sizeof(thread))
		visit(&thread, context);
	return size ? fail_errno(err, "cannot list the threads") : 0;
}
