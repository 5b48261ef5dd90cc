/* A process whose main thread has exited, while another runs leaf() again and again. */
#include <pthread.h>
#include <stdio.h>

#include "burn.h"

static pthread_t main_thread;

FRAME static void leaf(void)
{
	burn(10);
}

FRAME static void *survive(void *unused)
{
	pthread_join(main_thread, NULL);
	puts("alone");
	for (fflush(stdout);;)
		leaf();
	return unused;
}

int main(void)
{
	pthread_t thread;

	main_thread = pthread_self();
	pthread_create(&thread, NULL, survive, NULL);
	pthread_exit(NULL);
}
