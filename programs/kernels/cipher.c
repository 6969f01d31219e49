/* The ChaCha20 block function: 16 live words and a counter, more than x86-64 has registers. */
#include "../common.h"

#define MIX(a, b, d, bits) (x[a] += x[b], x[d] = __builtin_rotateleft32(x[d] ^ x[a], bits))
#define QUARTER(a, b, c, d) (MIX(a, b, d, 16), MIX(c, d, b, 12), MIX(a, b, d, 8), MIX(c, d, b, 7))

static NOINLINE void encrypt(uint32_t state[16], uint32_t *words, int blocks) {
    for (; blocks--; words += 16, state[12]++) {
        uint32_t x[16];
        memcpy(x, state, sizeof x);
        for (int round = 0; round < 10; round++) {
            QUARTER(0, 4, 8, 12), QUARTER(1, 5, 9, 13), QUARTER(2, 6, 10, 14), QUARTER(3, 7, 11, 15);
            QUARTER(0, 5, 10, 15), QUARTER(1, 6, 11, 12), QUARTER(2, 7, 8, 13), QUARTER(3, 4, 9, 14);
        }
#pragma unroll
        for (int i = 0; i < 16; i++) words[i] ^= x[i] + state[i];
    }
}

int main(int argc, char **argv) {
    enum { BLOCKS = 256 };
    static uint32_t state[16], words[16 * BLOCKS];
    for (int i = 0; i < 16; i++) state[i] = next_random();
    for (int round = 0, rounds = 64 * work(argc, argv); round < rounds; round++)
        encrypt(state, words, BLOCKS);
    absorb_bytes(words, sizeof words);
    return report();
}
