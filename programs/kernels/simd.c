/* 128-bit vectors: a matrix product with 12 accumulators, and a blur of bytes. */
#include "../common.h"
#include <wasm_simd128.h>

enum { N = 96, SIDE = 256 };
static float a[N][N], b[N][N], product[N][N];
static uint8_t image[SIDE + 2][SIDE + 16], blurred[SIDE][SIDE];

static NOINLINE void multiply(void) {
    for (int i = 0; i < N; i += 4)
        for (int j = 0; j < N; j += 12) {
            v128_t sum[12] = {0};
            for (int k = 0; k < N; k++)
#pragma unroll
                for (int t = 0; t < 12; t++) {
                    v128_t left = wasm_v128_load32_splat(&a[i + t / 3][k]);
                    v128_t right = wasm_v128_load(&b[k][j + t % 3 * 4]);
                    sum[t] = wasm_f32x4_add(sum[t], wasm_f32x4_mul(left, right));
                }
#pragma unroll
            for (int t = 0; t < 12; t++) wasm_v128_store(&product[i + t / 3][j + t % 3 * 4], sum[t]);
        }
}

static NOINLINE void blur(int seed) {
    v128_t weights[9];
    for (int t = 0; t < 9; t++) weights[t] = wasm_i16x8_splat(1 + (seed >> t) % 27);
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x += 16) {
            v128_t low = wasm_i16x8_splat(128), high = low;
#pragma unroll
            for (int t = 0; t < 9; t++) {
                v128_t in = wasm_v128_load(&image[y + t / 3][x + t % 3]);
                low = wasm_i16x8_add(low, wasm_i16x8_mul(wasm_u16x8_extend_low_u8x16(in), weights[t]));
                high = wasm_i16x8_add(high, wasm_i16x8_mul(wasm_u16x8_extend_high_u8x16(in), weights[t]));
            }
            wasm_v128_store(&blurred[y][x],
                            wasm_u8x16_narrow_i16x8(wasm_u16x8_shr(low, 8), wasm_u16x8_shr(high, 8)));
        }
}

int main(int argc, char **argv) {
    for (int i = 0; i < N * N; i++) {
        a[i / N][i % N] = next_random() % 64 / 8.0f;
        b[i / N][i % N] = next_random() % 64 / 8.0f;
    }
    for (size_t i = 0; i < sizeof image; i++) ((uint8_t *)image)[i] = next_random();
    for (int round = 0, rounds = 10 * work(argc, argv); round < rounds; round++) {
        a[round % N][next_random() % N] += 1;
        multiply();
        blur(next_random());
        absorb_bytes(product[round % N], sizeof product[0]);
        absorb_bytes(blurred[round % SIDE], SIDE);
    }
    return report();
}
