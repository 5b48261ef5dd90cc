/* chain MILLISECONDS [COMMAND...]: main > outer > middle > LEAF, then an exec. */
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

#ifndef LEAF
#define LEAF leaf
#endif

void LEAF(long milliseconds);
void outer(long milliseconds);

FRAME void LEAF(long milliseconds)
{
	burn(milliseconds); /* the inlined call */
}

FRAME static void middle(long milliseconds)
{
	LEAF(milliseconds); /* the real call */
}

FRAME void outer(long milliseconds)
{
	middle(milliseconds);
}

int main(int argc, char **argv)
{
	outer(strtol(argv[1], NULL, 10));
	return argc > 2 ? execv(argv[2], argv + 2) : 0;
}
