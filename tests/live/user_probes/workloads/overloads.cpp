/* Calls two C++ functions of one name. */
namespace shop
{
__attribute__((noinline)) long price(long count)
{
	asm volatile("" ::: "memory");
	return count * 3;
}

__attribute__((noinline)) long price(const char *name)
{
	asm volatile("" ::: "memory");
	return name[0];
}
} // namespace shop

int main(int argc, char **)
{
	const char *volatile name = "A";

	return shop::price(argc) + shop::price(name) != 3 + 'A';
}
