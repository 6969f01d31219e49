// The kernel never reads `spare`, so `remove-args` takes it away.
kernel void wave(global float *data, constant int *spare, float factor) {
  size_t i = get_global_id(0);
  data[i] = sin(data[i]) * factor;
}
