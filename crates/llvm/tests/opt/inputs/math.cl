// A small library of builtins, and a kernel that uses it.
#define LIBRARY __attribute__((overloadable, noinline, clspv_libclc_builtin))

LIBRARY float __clc_square(float x) { return x * x; }

// A Taylor series of three terms, so the output tells it from the host's sine.
LIBRARY float sin(float x) {
  return x * (1 - __clc_square(x) / 6 * (1 - __clc_square(x) / 20));
}

LIBRARY float2 sin(float2 x) { return (float2)(sin(x.x), sin(x.y)); }

LIBRARY float native_sin(float x) { return x; }

LIBRARY float sqrt(float x) {
  float root = 1 + x;
  for (int i = 0; i < 20; i++)
    root = (root + x / root) / 2;
  return root;
}

LIBRARY float __clc_norm(float x, float y) { return __clc_square(x) + __clc_square(y); }

LIBRARY float hypot(float x, float y) { return sqrt(__clc_norm(x, y)); }

LIBRARY float4 vload4(size_t i, const global float *p) {
  return (float4)(p[4 * i], p[4 * i + 1], p[4 * i + 2], p[4 * i + 3]);
}

// The user's own function, which only has a builtin's name.
__attribute__((overloadable, noinline)) float cos(float x) { return 42; }

kernel void wave(global float *out) {
  size_t i = get_global_id(0);
  out[3 * i] = sin((float)i);
  out[3 * i + 1] = hypot(3.0f * i, 4.0f * i);
  out[3 * i + 2] = cos((float)i);
}
