// Something for each switch of the pipeline to act on. It includes nothing, so any target takes it.
double sin(double);
double cos(double);
int printf(const char *, ...);

double fold_sin(void) { return sin(0.5); }
double fold_cos(void) { return cos(0.5); }

void clear(char *p, int n) {
  for (int i = 0; i < n; i++)
    p[i] = 0;
}

int sum(const int *p, int n) {
  int total = 0;
  for (int i = 0; i < n; i++)
    total += p[i];
  return total;
}

void add4(int *restrict out, const int *restrict a, const int *restrict b) {
  out[0] = a[0] + b[0];
  out[1] = a[1] + b[1];
  out[2] = a[2] + b[2];
  out[3] = a[3] + b[3];
}

// One size between each two inlining thresholds. A step costs 10, removing the call earns 35, and a
// function of one block may cost half as much again as the threshold.
#define STEP x = x * x + 3;
#define TWO(steps) steps steps
#define FOUR(steps) TWO(TWO(steps))
#define SIZED(name, steps)                                                                         \
  unsigned name(unsigned x) { steps return x; }                                                    \
  unsigned calls_##name(unsigned x) { return name(x); }
SIZED(tiny, STEP)
SIZED(small, FOUR(TWO(STEP)))
SIZED(medium, FOUR(FOUR(STEP)))
SIZED(large, TWO(FOUR(FOUR(STEP))) FOUR(TWO(STEP)))
SIZED(huge, FOUR(FOUR(FOUR(STEP))))

int main(void) {
  int numbers[100], four[4];
  for (int i = 0; i < 100; i++)
    numbers[i] = i;
  add4(four, numbers, numbers + 50);
  clear((char *)numbers, 10 * sizeof(int));
  printf("%d %d %.4f %u\n", sum(numbers, 100), four[3], fold_sin() + fold_cos(), calls_tiny(5));
  return 0;
}
