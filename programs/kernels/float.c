/* Floating point: gravitating bodies, and a filter with more live values than registers. */
#include "../common.h"
#include <math.h>

enum { BODIES = 24, SAMPLES = 2048 };
static struct { double x, y, z, vx, vy, vz, mass; } bodies[BODIES];
static double samples[SAMPLES];

static NOINLINE void advance(double dt) {
    for (int i = 0; i < BODIES; i++) {
        double x = bodies[i].x, y = bodies[i].y, z = bodies[i].z, mass = bodies[i].mass;
        double vx = bodies[i].vx, vy = bodies[i].vy, vz = bodies[i].vz;
        for (int j = i + 1; j < BODIES; j++) {
            double dx = x - bodies[j].x, dy = y - bodies[j].y, dz = z - bodies[j].z;
            double square = dx * dx + dy * dy + dz * dz + 0.01;
            double pull = dt / (square * sqrt(square)), other = bodies[j].mass * pull;
            vx -= dx * other, vy -= dy * other, vz -= dz * other;
            bodies[j].vx += dx * mass * pull;
            bodies[j].vy += dy * mass * pull;
            bodies[j].vz += dz * mass * pull;
        }
        bodies[i].vx = vx, bodies[i].vy = vy, bodies[i].vz = vz;
        bodies[i].x += dt * vx, bodies[i].y += dt * vy, bodies[i].z += dt * vz;
    }
}

/* Four second-order sections in a row: 8 states and 20 coefficients. */
static NOINLINE double filter(double tuning) {
    double k[4][5], state[4][2] = {0}, energy = 0;
    for (int s = 0; s < 4; s++)
        for (int c = 0; c < 5; c++) k[s][c] = tuning / (2 + s * 5 + c);
    for (int i = 0; i < SAMPLES; i++) {
        double in = samples[i];
#pragma unroll
        for (int s = 0; s < 4; s++) {
            double out = k[s][0] * in + state[s][0];
            state[s][0] = k[s][1] * in - k[s][3] * out + state[s][1];
            state[s][1] = k[s][2] * in - k[s][4] * out;
            in = out;
        }
        energy += in * in;
    }
    return energy;
}

static double uniform(void) { return next_random() % 2001 / 1000.0 - 1; }

int main(int argc, char **argv) {
    for (int i = 0; i < BODIES; i++) {
        bodies[i].x = uniform(), bodies[i].y = uniform(), bodies[i].z = uniform();
        bodies[i].mass = 1.5 + uniform();
    }
    for (int i = 0; i < SAMPLES; i++) samples[i] = uniform();
    for (int round = 0, rounds = 100 * work(argc, argv); round < rounds; round++) {
        for (int step = 0; step < 16; step++) advance(0.001);
        double energy = filter(1 + uniform() / 2);
        absorb_bytes(&energy, sizeof energy);
    }
    absorb_bytes(bodies, sizeof bodies);
    return report();
}
