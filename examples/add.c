// Adds a number to each of a thousand parts of an array, through the C API, on OpenCL.

#include <corun/corun.h>
#include <stdio.h>
#include <stdlib.h>

enum { count = 128000, part_size = 128 };

static void check(corun_status status) {
  if (status == CORUN_OK) return;
  fprintf(stderr, "%s\n", corun_last_error());
  exit(status == CORUN_ERROR_NO_DEVICE ? 77 : 1);
}

static const char* const source =
    "__kernel void add(__global const int* a, __global int* c, int b) {"
    "  c[get_global_id(0)] = a[get_global_id(0)] + b;"
    "}";

int main(void) {
  static int host[count];
  for (int i = 0; i < count; ++i) host[i] = i;

  corun_device* device = NULL;
  corun_kernel* add = NULL;
  corun_buffer* a = NULL;
  corun_buffer* c = NULL;
  corun_queue* queue = NULL;
  check(corun_device_open("opencl", &device));
  check(corun_device_compile(device, source, "add", NULL, &add));
  check(corun_device_alloc(device, sizeof host, &a));
  check(corun_device_alloc(device, sizeof host, &c));
  check(corun_queue_create(device, CORUN_STRATEGY_AUTOMATIC, 0, &queue));

  const corun_range all = corun_pointer(host, sizeof host);
  check(corun_queue_copy(queue, corun_slice(a, 0, sizeof host), all));
  const corun_shape shape = {.counts = CORUN_ITEMS, .rank = 1, .size = {part_size}};
  const size_t bytes = part_size * sizeof(int);
  for (int part = 0; part < count / part_size; ++part) {
    const corun_argument arguments[] = {
        corun_access(CORUN_IN, corun_slice(a, part * bytes, bytes)),
        corun_access(CORUN_OUT, corun_slice(c, part * bytes, bytes)),
        corun_value(&part, sizeof part)};
    check(corun_queue_launch(queue, add, &shape, arguments, 3));
  }
  check(corun_queue_copy(queue, all, corun_slice(c, 0, sizeof host)));
  check(corun_queue_finish(queue));

  corun_queue_release(queue);
  corun_buffer_release(c);
  corun_buffer_release(a);
  corun_kernel_release(add);
  corun_device_release(device);

  int wrong = 0;
  for (int i = 0; i < count; ++i) wrong += host[i] != i + i / part_size;
  printf("%d of %d results are wrong\n", wrong, count);
  return wrong != 0;
}
