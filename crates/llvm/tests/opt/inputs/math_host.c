// Runs the kernel of math.cl, and stands in for a back end with native forms.
#include <math.h>
#include <stdio.h>

static size_t id;
size_t _Z13get_global_idj(unsigned dimension) { return id; }

// Weak, so the library's bodies are used for as long as they exist.
__attribute__((weak)) float _Z3sinf(float x) { return sinf(x); }
__attribute__((weak)) float _Z4sqrtf(float x) { return sqrtf(x); }

void wave(float *out);

int main(void) {
  float out[9];
  for (id = 0; id < 3; id++)
    wave(out);
  for (int i = 0; i < 9; i++)
    printf("%.3f ", out[i]);
}
