/* Five calls of leaf(), through two callers and three levels of a recursion. */
static volatile int calls;

__attribute__((noinline)) void leaf(void);
__attribute__((noinline)) void inner(void);
__attribute__((noinline)) void recursive(int levels);

void leaf(void)
{
	calls++;
}

void inner(void)
{
	leaf();
	calls++;
}

void recursive(int levels) /* NOLINT(misc-no-recursion) */
{
	if (levels > 1)
		recursive(levels - 1);
	else
		inner();
	calls++;
}

int main(void)
{
	for (int i = 0; i < 5; i++)
		recursive(3 + (calls < 0));
	return 0;
}
