#include <corun/cuda.hpp>

#include "cuda/elsewhere.hpp"

namespace corun::testing {

__device__ int machine_code_counter;

__global__ void take_unseen_number(int* number) { *number = machine_code_counter++; }

void take_machine_code_number(Queue& queue, int* number) {
  queue.launch(take_unseen_number, blocks(1, 1), out(number, 1));
}

}  // namespace corun::testing
