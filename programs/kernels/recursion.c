/* Small recursive functions, whose time goes into calls and saved registers. */
#include "../common.h"

static NOINLINE uint32_t fib(uint32_t n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

static NOINLINE int tak(int x, int y, int z) {
    return y < x ? tak(tak(x - 1, y, z), tak(y - 1, z, x), tak(z - 1, x, y)) : z;
}

static NOINLINE int queens(uint32_t all, uint32_t columns, uint32_t left, uint32_t right) {
    if (columns == all) return 1;
    int count = 0;
    for (uint32_t open = all & ~(columns | left | right); open; open &= open - 1) {
        uint32_t bit = open & -open;
        count += queens(all, columns | bit, (left | bit) << 1, (right | bit) >> 1);
    }
    return count;
}

int main(int argc, char **argv) {
    for (int round = 0, rounds = work(argc, argv); round < rounds; round++) {
        absorb(fib(27 + round % 2));
        absorb(tak(21 + round % 2, 14, 7));
        absorb(queens((1 << (9 + round % 2)) - 1, 0, 0, 0));
    }
    return report();
}
