// Integer, floating-point and vector work whose results are known from elsewhere.
#include <math.h>
#include <stdio.h>

enum { LIMIT = 1000000, BODIES = 5 };

static unsigned char is_prime[LIMIT];

// The loop vectoriser turns the first and the last loop into WebAssembly SIMD.
static int count_primes(void) {
  for (int n = 2; n < LIMIT; n++)
    is_prime[n] = n % 2 || n == 2;
  for (int n = 3; n * n < LIMIT; n += 2)
    if (is_prime[n])
      for (int multiple = n * n; multiple < LIMIT; multiple += n)
        is_prime[multiple] = 0;
  int count = 0;
  for (int n = 0; n < LIMIT; n++)
    count += is_prime[n];
  return count;
}

// Nothing reads `log`: argument removal takes it out of the function and of its callers.
__attribute__((noinline)) unsigned crc32(const char *text, FILE *log) {
  unsigned crc = ~0u;
  for (; *text; text++) {
    crc ^= (unsigned char)*text;
    for (int bit = 0; bit < 8; bit++)
      crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc;
}

// Follows bodies on circular orbits of radius 1 to 5, and prints how long each takes to go round.
// By Kepler's third law that is 2 pi r^1.5.
static void print_periods(void) {
  const double step = 1e-4;
  for (int radius = 1; radius <= BODIES; radius++) {
    double x = radius, y = 0, vx = 0, vy = 1 / sqrt(radius), time = 0, last_y;
    do {
      last_y = y;
      x += vx * step / 2, y += vy * step / 2;
      double pull = step / (sqrt(x * x + y * y) * (x * x + y * y));
      vx -= x * pull, vy -= y * pull;
      x += vx * step / 2, y += vy * step / 2;
      time += step;
    } while (!(last_y < 0 && y >= 0));
    printf("period at radius %d: %.2f\n", radius, time);
  }
}

int main(void) {
  printf("primes below %d: %d\n", LIMIT, count_primes());
  printf("CRC-32 of 123456789: %08x\n", crc32("123456789", stderr));
  print_periods();
}
