/* crowd THREADS CALLS: each thread calls getppid() that often, as fast as it can. */
/* build: -pthread */
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_THREADS 1024

static void *call(void *count)
{
	for (long i = 0; i < *(long *)count; i++)
		syscall(SYS_getppid);
	return NULL;
}

int main(int argc, char **argv)
{
	const long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
	long calls = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
	pthread_t threads[MAX_THREADS];

	if (count < 1 || count > MAX_THREADS)
		return 2;
	for (long i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, call, &calls))
			return 1;
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
