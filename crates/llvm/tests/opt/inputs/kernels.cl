// With three arguments, each list about them is as long as reqd_work_group_size.
kernel __attribute__((reqd_work_group_size(4, 2, 1))) void
scale(global float *data, constant int *spare, float factor) {
  data[get_global_id(0)] *= factor;
}

// With eight, each is as long as older forms of the function's debug info.
kernel void blend(int a, global float *out, local short *b, global const float *in, long c,
                  float weight, char d, int offset) {
  size_t i = get_global_id(0);
  long ignored = c * 2;
  out[i] = in[i] * weight + offset;
}

kernel void busy(global int *out, int value) { *out = value; }
