// The sizes of two networks' parameter tensors, as torchvision lays them out.
#pragma once

#include <vector>

namespace corun::bench::apps {

using TensorSizes = std::vector<int>;

/// A convolution's weights, and the scale and bias of the batch norm after it.
inline void add_convolution(TensorSizes& sizes, int inputs, int outputs, int side) {
  for (const int size : {inputs * outputs * side * side, outputs, outputs}) sizes.push_back(size);
}

inline void add_dense(TensorSizes& sizes, int inputs, int outputs) {
  for (const int size : {inputs * outputs, outputs}) sizes.push_back(size);
}

inline TensorSizes efficientnet_b1() {
  struct Group {
    int expansion;
    int side;
    int outputs;
    int layers;
  };
  constexpr Group groups[] = {{1, 3, 16, 2},  {6, 3, 24, 3},  {6, 5, 40, 3}, {6, 3, 80, 4},
                              {6, 5, 112, 4}, {6, 5, 192, 5}, {6, 3, 320, 2}};
  TensorSizes sizes;
  int channels = 32;
  add_convolution(sizes, 3, channels, 3);
  for (const Group& group : groups) {
    for (int layer = 0; layer < group.layers; ++layer) {
      const int wide = channels * group.expansion;
      if (wide != channels) add_convolution(sizes, channels, wide, 1);
      add_convolution(sizes, 1, wide, group.side);
      add_dense(sizes, wide, channels / 4);
      add_dense(sizes, channels / 4, wide);
      add_convolution(sizes, wide, group.outputs, 1);
      channels = group.outputs;
    }
  }
  add_convolution(sizes, channels, 1280, 1);
  add_dense(sizes, 1280, 1000);
  return sizes;
}

inline TensorSizes resnet_101() {
  TensorSizes sizes;
  int channels = 64;
  int narrow = 64;
  add_convolution(sizes, 3, channels, 7);
  for (const int layers : {3, 4, 23, 3}) {
    for (int layer = 0; layer < layers; ++layer) {
      add_convolution(sizes, channels, narrow, 1);
      add_convolution(sizes, narrow, narrow, 3);
      add_convolution(sizes, narrow, 4 * narrow, 1);
      if (layer == 0) add_convolution(sizes, channels, 4 * narrow, 1);
      channels = 4 * narrow;
    }
    narrow *= 2;
  }
  add_dense(sizes, channels, 1000);
  return sizes;
}

}  // namespace corun::bench::apps
