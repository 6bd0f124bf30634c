// ADA's reflection, twofold upsampling by 12 taps and bilinear sampling, as one 7 x 7 filter for each sample.
// Pixels are four floats. warp.py states it as separate steps.
#pragma once

#include "grid.h"

constexpr int TABLE_MARGIN = 16;

struct WarpArguments {
  Grid grid;
  int size, samples;  // The sides of the picture and of the sampled one.
  float taps[16];     // A zero, the twelve, and zeros.
  const float *table, *inverse;  // The taps again, in memory between margins of zeros, and [n, 3, 3].
  const float* x;
  float* y;

  // The picture is reflected once on each side and upsampled. All beyond that is zero.
  BODY int extent() const { return 2 * (3 * size - 2); }

  // Position `padded` in the reflected picture, from 0 to 3 * size - 2, as a position in the picture.
  BODY int reflect(int padded) const {
    const int last = size - 1, from_first = abs(padded - last);
    return last - abs(last - from_first);
  }
};

// From a sample's column and row to its place (u, v) in the upsampled picture.
struct Placement {
  float by_column[2], by_row[2], origin[2];

  BODY Placement(const WarpArguments& a, Index n) {
    UNROLL for (int axis = 0; axis < 2; ++axis) {
      const float* row = a.inverse + n * 9 + axis * 3;
      by_column[axis] = row[0], by_row[axis] = row[1];
      origin[axis] = 2 * row[2] + (row[0] + row[1]) * (1 - a.samples / 2) + (a.extent() / 2 - 1);
    }
  }

  BODY float at(int axis, int column, int row) const {
    return by_column[axis] * column + (by_row[axis] * row + origin[axis]);
  }
};

// The two upsampled pixels around a place, with their bilinear weights.
struct Between {
  int first;
  float lower, upper;

  BODY Between(float place, int extent) {
#ifdef __CUDA_ARCH__
    place = fminf(fmaxf(place, -2.f), extent);
#else
    place = place > -2.f ? (place < extent ? place : extent) : -2.f;
#endif
    first = int(place + 2.f) - 2;
    const float fraction = place - first;
    lower = unsigned(first) < unsigned(extent) ? 1.f - fraction : 0.f;
    upper = unsigned(first + 1) < unsigned(extent) ? fraction : 0.f;
  }

  // Pixel start() + j of the reflected picture weighs a * taps[2 j] + b * taps[2 j + 1] + c * taps[2 j + 2].
  BODY int start() const { return (first - 5) >> 1; }
  BODY void shares(float& a, float& b, float& c) const {
    const bool odd = first & 1;
    a = odd ? 0.f : upper, b = odd ? upper : lower, c = odd ? lower : 0.f;
  }
};
