/*
 * Spins in a function that has no frame, so that on arm64 only the link register knows its
 * caller.
 */
#include <stdlib.h>

static __attribute__((noinline)) long leaf(long rounds)
{
	for (long i = 0; i < rounds; i++)
		__asm__ volatile("");
	return rounds;
}

static __attribute__((noinline)) long caller(long rounds)
{
	return leaf(rounds) - rounds;
}

int main(int argc, char **argv)
{
	volatile long result = caller(argc > 1 ? strtol(argv[1], NULL, 10) : 0);

	return (int)result;
}
