// Runs the kernels of kernels.cl. REMOVED says that they have lost their unused arguments.
#include <stdio.h>

static size_t id;
size_t _Z13get_global_idj(unsigned dimension) { return id; }

#ifdef REMOVED
#define UNUSED(argument)
#else
#define UNUSED(argument) argument,
#endif

void scale(float *, UNUSED(const int *) float);
void blend(UNUSED(int) float *, UNUSED(short *) const float *, UNUSED(long) float, UNUSED(char) int);

int main(void) {
  float data[3] = {1, 2, 3}, out[3];
  for (id = 0; id < 3; id++) {
    scale(data, UNUSED(NULL) 10);
    blend(UNUSED(-1) out, UNUSED(NULL) data, UNUSED(-2) 0.5f, UNUSED(-3) 7);
    printf("%g %g ", data[id], out[id]);
  }
}
