#include "script/background.h"

#include "base/alloc.h"
#include "base/files/file_limit.h"
#include "base/guard.h"
#include "base/thread.h"
#include "script/explain/libbpf_log.h"
#include "script/script.h"

/* With fewer to spare, one load could take the descriptors that the other has just counted on. */
#define FILES_FOR_TWO_LOADS 512

struct background_load {
	struct bpf_object *object;
	const char *name;
	pthread_t thread;
	bool has_thread;
	int result;
	struct error failure;
};

static void *run(void *context)
{
	struct background_load *load = context;

	load->result = object_load(load->object, load->name, &load->failure);
	libbpf_log_clear();
	return NULL;
}

struct background_load *background_load_start(struct bpf_object *object, const char *name)
{
	struct background_load *load = NEW(struct background_load);

	load->object = object;
	load->name = name;
	load->has_thread =
		!file_limit_is_near(FILES_FOR_TWO_LOADS) && !thread_start(&load->thread, run, load);
	if (load->has_thread)
		thread_move_aside(load->thread);
	else
		run(load);
	return load;
}

int background_load_finish(struct background_load *load, struct error *err)
{
	AUTO_FREE struct background_load *finished = load;

	if (finished->has_thread)
		pthread_join(finished->thread, NULL);
	if (finished->result)
		*err = finished->failure;
	return finished->result;
}
