// The geometry that the CPU's and the GPU's warp share.
//
// ADA reflects a picture at its edges, upsamples it twofold with a filter of 12 taps, and samples the result
// bilinearly. Together that is one 7 x 7 filter for each sample, so the kernels make neither the reflected nor the
// upsampled picture. A pixel is four floats, of which the last is padding. `warp.warp_in_steps` defines the result.
#pragma once

#include "common/grid.h"

// How many pixels of the reflected picture, along one axis, a sample depends on.
constexpr int FOOTPRINT = 7;

// The picture is reflected once on each side, without repeating its edges. All beyond that is zero.
INLINE int reflected_size(const WarpArguments& arguments) { return 3 * arguments.size - 2; }

INLINE int upsampled_size(const WarpArguments& arguments) { return 2 * reflected_size(arguments); }

// Takes a position in the reflected picture to the position in the picture that it shows.
INLINE int unreflect(const WarpArguments& arguments, int position) {
  const int last = arguments.size - 1;
  const int from_first = std::abs(position - last);
  return last - std::abs(last - from_first);
}

enum Axis { HORIZONTAL = 0, VERTICAL = 1 };

// The affine map from a sample's column and row to its place in the upsampled picture. Each array is indexed by Axis.
struct Placement {
  float by_column[2];
  float by_row[2];
  float origin[2];

  INLINE Placement(const WarpArguments& arguments, Index picture) {
    // The matrix works about the centres, and in pixels of the original size.
    const int from_centre = 1 - arguments.samples / 2;
    const int to_centre = upsampled_size(arguments) / 2 - 1;
    UNROLL
    for (int axis = 0; axis < 2; ++axis) {
      const float* matrix_row = arguments.inverse + picture * 9 + axis * 3;
      by_column[axis] = matrix_row[0];
      by_row[axis] = matrix_row[1];
      origin[axis] = 2 * matrix_row[2] + (matrix_row[0] + matrix_row[1]) * from_centre + to_centre;
    }
  }

  INLINE float at(int axis, int column, int row) const {
    return by_column[axis] * column + (by_row[axis] * row + origin[axis]);
  }
};

// Along one axis, the two upsampled pixels around a place, with their weights in linear interpolation.
struct Neighbours {
  int lower;  // The other one is `lower` + 1.
  float lower_weight;
  float upper_weight;

  // `size` is that of the upsampled picture. A pixel outside of it gets no weight.
  INLINE Neighbours(float place, int size) {
#ifdef __CUDA_ARCH__
    place = fminf(fmaxf(place, -2.f), size);
#else
    // Compilers vectorise these comparisons, but not fminf and fmaxf.
    place = place > -2.f ? place : -2.f;
    place = place < size ? place : size;
#endif
    lower = int(place + 2.f) - 2;  // This rounds down, since the sum is not negative.
    const float fraction = place - lower;
    lower_weight = unsigned(lower) < unsigned(size) ? 1.f - fraction : 0.f;
    upper_weight = unsigned(lower + 1) < unsigned(size) ? fraction : 0.f;
  }

  // The first of the FOOTPRINT pixels of the reflected picture that the two neighbours are made from.
  INLINE int footprint_start() const { return (lower - 5) >> 1; }
};
