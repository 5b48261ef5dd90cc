/* Loads each library in turn, burns time in it and unloads it. Prints where each was. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		void (*outer)(long) = library ? dlsym(library, "outer") : NULL;

		if (!outer)
			return 1;
		fprintf(stderr, "outer at %p\n", outer);
		outer(50);
		dlclose(library);
	}
	return 0;
}
