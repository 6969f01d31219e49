/* Hot loops with many live values and a call that is rarely made. */
#include "../common.h"

enum { SIZE = 1 << 14, ROOM = 4096 };
static uint8_t buffer[ROOM + 8];
static uint32_t numbers[SIZE];

static NOINLINE uint8_t *flush(uint8_t *end) {
    absorb(end - buffer + end[-1] + buffer[checksum % ROOM]);
    return buffer;
}

/* Packs numbers into a bit stream, and keeps statistics on the way. */
static NOINLINE void encode(uint32_t mask) {
    uint8_t *out = buffer;
    uint64_t bits = 0;
    uint32_t used = 0, previous = 0, sum = 0, mixed = 0, most = 0;
    for (int i = 0; i < SIZE; i++) {
        uint32_t number = numbers[i] & mask, delta = number ^ previous;
        previous = number, sum += number, mixed = mixed * 33 ^ delta;
        most = delta > most ? delta : most;
        bits |= (uint64_t)delta << used;
        used += 32 - __builtin_clz(delta | 1);
        memcpy(out, &bits, 8);
        out += used / 8, bits >>= used & ~7, used &= 7;
        if (out >= buffer + ROOM) out = flush(out);
    }
    absorb(sum), absorb(mixed), absorb(most), absorb(bits);
}

static NOINLINE void outlier(uint32_t index) { absorb(index); }

/* Floating-point sums, for which no register survives a call on x86-64. */
static NOINLINE void moments(uint32_t limit) {
    double first = 0, second = 0, third = 0, lagged = 0, previous = 0;
    for (int i = 0; i < SIZE; i++) {
        double x = numbers[i] & 0xffff;
        if (numbers[i] < limit) outlier(i);
        first += x, second += x * x, third += x * x * x, lagged += x * previous, previous = x;
    }
    absorb(first + second / 1e3 + third / 1e6 + lagged / 1e3);
}

int main(int argc, char **argv) {
    for (int i = 0; i < SIZE; i++) numbers[i] = next_random();
    for (int round = 0, rounds = 20 * work(argc, argv); round < rounds; round++) {
        encode(0xffffff >> round % 8);
        moments(1 << (18 + round % 3));
    }
    return report();
}
