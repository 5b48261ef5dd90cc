/* Constructors and destructors in their several variants, and classes as parameters and results. */
#include <string>

#define OPAQUE __attribute__((noinline))

volatile long sink;

struct Root {
	long tag = 0;
};

struct Shape : virtual Root {
	OPAQUE explicit Shape(long size);
	OPAQUE virtual ~Shape();
};

Shape::Shape(long size)
{
	sink = size;
}

Shape::~Shape()
{
	sink = tag;
}

struct Square : Shape {
	Square() : Shape(3)
	{
	}
};

/* Small enough for a register, but its destructor makes it go by address. */
struct Handle {
	long id;
	OPAQUE ~Handle();
};

Handle::~Handle()
{
	sink = id;
}

__attribute__((weak)) Handle reopen(Handle old, long id)
{
	return Handle{ old.id + id };
}

__attribute__((weak)) std::string repeat(long count, char letter)
{
	return std::string(count, letter);
}

int main()
{
	const Shape local(1);
	Shape *volatile owned = new Shape(2);
	const Square derived;

	delete owned;
	sink = reopen(Handle{ 1 }, 77).id;
	sink = static_cast<long>(repeat(5, 'x').size());
	return 0;
}
