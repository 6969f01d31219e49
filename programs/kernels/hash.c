/* A sponge built like Keccak: 25 live 64-bit lanes, rotated and permuted in every round. */
#include "../common.h"

#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < count; i++)

static NOINLINE void permute(uint64_t state[25]) {
    uint64_t lanes[25], moved[25], parity[5];
    memcpy(lanes, state, sizeof lanes);
    for (uint64_t round = 1; round <= 24; round++) {
        UNROLLED(x, 5) parity[x] = lanes[x] ^ lanes[x + 5] ^ lanes[x + 10] ^ lanes[x + 15] ^ lanes[x + 20];
        UNROLLED(i, 25) {
            int x = i % 5, y = i / 5;
            uint64_t lane = lanes[i] ^ parity[(x + 4) % 5] ^ __builtin_rotateleft64(parity[(x + 1) % 5], 1);
            moved[y + (2 * x + 3 * y) % 5 * 5] = __builtin_rotateleft64(lane, i * (i + 1) / 2);
        }
        UNROLLED(i, 25) {
            int row = i - i % 5;
            lanes[i] = moved[i] ^ (~moved[row + (i + 1) % 5] & moved[row + (i + 2) % 5]);
        }
        lanes[0] ^= round * 0x9e3779b97f4a7c15;
    }
    memcpy(state, lanes, sizeof lanes);
}

int main(int argc, char **argv) {
    static uint64_t state[25];
    for (int round = 0, rounds = 1000 * work(argc, argv); round < rounds; round++) {
        state[round % 17] ^= next_random();
        permute(state);
    }
    absorb_bytes(state, sizeof state);
    return report();
}
