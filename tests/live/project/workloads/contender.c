/* A thread sleeps once each on two mutexes, a rwlock and a semaphore. Prints the locks. */
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, robust;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static sem_t semaphore;
static _Atomic pid_t waiter;

static void *contend(void *unused)
{
	waiter = gettid();
	pthread_mutex_lock(&mutex);
	pthread_mutex_lock(&robust);
	pthread_rwlock_rdlock(&rwlock);
	sem_wait(&semaphore);
	return unused;
}

/* Returns the futex within `object`, once the waiter sleeps on it. */
static uintptr_t await_sleep_on(const void *object, size_t size)
{
	for (;; usleep(1000)) {
		char path[64], call[256] = "";
		const char *arguments;
		uintptr_t futex;
		FILE *file;

		snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", waiter);
		file = fopen(path, "r");
		if (!file)
			continue;
		arguments = fgets(call, sizeof(call), file) ? strchr(call, ' ') : NULL;
		fclose(file);
		futex = arguments ? strtoul(arguments, NULL, 16) : 0;
		if (futex - (uintptr_t)object < size)
			return futex;
	}
}

int main(void)
{
	pthread_mutexattr_t attributes;
	pthread_t thread;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&robust, &attributes);
	pthread_mutex_lock(&robust);
	sem_init(&semaphore, 0, 0);
	pthread_mutex_lock(&mutex);
	pthread_rwlock_wrlock(&rwlock);
	pthread_create(&thread, NULL, contend, NULL);
	fprintf(stderr, "lock %lu\n", await_sleep_on(&mutex, sizeof(mutex)));
	pthread_mutex_unlock(&mutex);
	fprintf(stderr, "lock %lu\n", await_sleep_on(&robust, sizeof(robust)));
	pthread_mutex_unlock(&robust);
	fprintf(stderr, "lock %lu\n", await_sleep_on(&rwlock, sizeof(rwlock)));
	pthread_rwlock_unlock(&rwlock);
	await_sleep_on(&semaphore, sizeof(semaphore));
	/* Not joined, which would be one more wait. */
	sem_post(&semaphore);
	pthread_exit(NULL);
}
