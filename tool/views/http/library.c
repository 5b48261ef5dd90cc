#include "views/http/library.h"

#include <dlfcn.h>

#define LIBRARY "libmicrohttpd.so.12"

#define LOOK_UP(name) is_whole = is_whole && (mhd.name = dlsym(handle, "MHD_" #name));

struct http_library mhd;

int http_library_load(struct error *err)
{
	void *handle = dlopen(LIBRARY, RTLD_NOW);
	bool is_whole = handle;

	HTTP_FUNCTIONS(LOOK_UP)
	if (is_whole)
		return 0;
	fail(err, "--listen needs libmicrohttpd: %s", dlerror());
	return error_hint(err, "install it (Debian: libmicrohttpd12), or write a file for "
			       "node_exporter with --format prometheus -o FILE");
}
