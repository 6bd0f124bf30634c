// ADA's reflection, twofold upsampling by 12 taps and bilinear sampling, as one 7 x 7 filter for each sample.
// Pixels are four floats. warp.py states it as separate steps. The kernels here are for a GPU.
#pragma once

#include "grid.h"

struct WarpArguments {
  Grid grid;
  int size, samples;  // The sides of the picture and of the sampled one.
  float taps[16];     // A zero, the twelve, and zeros.
  const float *table, *inverse;  // The taps again, in memory, and [n, 3, 3].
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
    place = place > -2.f ? (place < extent ? place : extent) : -2.f;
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

// The seven pixels along one axis that a place depends on.
struct Footprint {
  int pixel[7];
  float weight[7];

  BODY Footprint(const WarpArguments& a, float place) {
    const Between between(place, a.extent());
    const int start = between.start();
    float c0, c1, c2;
    between.shares(c0, c1, c2);
    UNROLL for (int j = 0; j < 7; ++j) weight[j] = c0 * a.taps[2 * j] + c1 * a.taps[2 * j + 1] + c2 * a.taps[2 * j + 2];
    UNROLL for (int j = 0; j < 7; ++j) {
      const bool inside = unsigned(start + j) < unsigned(3 * a.size - 2);
      pixel[j] = inside ? a.reflect(start + j) : 0;
      weight[j] = inside ? weight[j] : 0.f;
    }
  }
};

// A walk is a strip of a row. Four rows take turns, so that 32 neighbouring walks stay close under any rotation.
struct Tile {
  int row, first, end;

  BODY Tile(const Grid& grid, int side, int number) {
    const int strips = (side + grid.strip - 1) / grid.strip;
    row = number / 4 / strips * 4 + number % 4;
    first = number / 4 % strips * grid.strip;
    end = row >= side ? first : first + grid.strip < side ? first + grid.strip : side;
  }
};

struct ThreadWarp : WarpArguments {
  static constexpr int SUMS = 0;

  template <class, int>
  BODY void run(Index n, int number, int, Lanes<4>*) const {
    const Placement placement(*this, n);
    const Tile tile(grid, samples, number);
    for (int column = tile.first; column < tile.end; ++column) {
      const Footprint across(*this, placement.at(0, column, tile.row)), down(*this, placement.at(1, column, tile.row));
      Lanes<4> sum;
      UNROLL for (int i = 0; i < 7; ++i) {
        const float* line = x + (n * size + down.pixel[i]) * size * 4;
        Lanes<4> part;
        UNROLL for (int j = 0; j < 7; ++j) part += across.weight[j] * load<4>(line + across.pixel[j] * 4);
        sum += down.weight[i] * part;
      }
      store(y + ((n * samples + tile.row) * samples + column) * 4, sum);
    }
  }
};

// The adjoint, without atomics: a pixel collects the samples near each of its nine reflections.
struct ThreadWarpAdjoint : WarpArguments {
  static constexpr int SUMS = 0;

  template <class, int>
  BODY void run(Index n, int number, int, Lanes<4>*) const {
    const Placement placement(*this, n);
    const Tile tile(grid, size, number);
    for (int column = tile.first; column < tile.end; ++column) {
      Lanes<4> sum;
      for (int image = 0; image < 9; ++image) {
        const int padded_x = reflection(column, image % 3), padded_y = reflection(tile.row, image / 3);
        if (padded_x >= 0 && padded_y >= 0) sum += collect(placement, n, padded_x, padded_y);
      }
      store(y + ((n * size + tile.row) * size + column) * 4, sum);
    }
  }

  // -1 where there is none: the pixel on an edge is not repeated beyond it.
  BODY int reflection(int at, int which) const {
    const int last = size - 1;
    return which == 1 ? last + at : which == 0 ? (at ? last - at : -1) : (at < last ? 3 * last - at : -1);
  }

  BODY float weight(float place, int padded) const {
    const Between between(place, extent());
    const int tap = 2 * padded - between.first + 6;
    return unsigned(tap) <= 12 ? between.lower * table[tap + 1] + between.upper * table[tap] : 0.f;
  }

  BODY Lanes<4> collect(const Placement& p, Index n, int padded_x, int padded_y) const {
    const float scale = 1 / (p.by_column[0] * p.by_row[1] - p.by_row[0] * p.by_column[1]);
    const float u = 2 * padded_x + 0.5f - p.origin[0], v = 2 * padded_y + 0.5f - p.origin[1];
    const float centre[2] = {(p.by_row[1] * u - p.by_row[0] * v) * scale, (p.by_column[0] * v - p.by_column[1] * u) * scale};
    const float reach[2] = {6.5f * (fabsf(p.by_row[0]) + fabsf(p.by_row[1])) * fabsf(scale),
                            6.5f * (fabsf(p.by_column[0]) + fabsf(p.by_column[1])) * fabsf(scale)};
    int first[2], last[2];
    UNROLL for (int axis = 0; axis < 2; ++axis) {
      first[axis] = int(fminf(fmaxf(ceilf(centre[axis] - reach[axis]), 0.f), samples));
      last[axis] = int(fmaxf(fminf(floorf(centre[axis] + reach[axis]), samples - 1), -1.f));
    }
    Lanes<4> sum;
    for (int row = first[1]; row <= last[1]; ++row) {
      const float* line = x + (n * samples + row) * samples * 4;
      for (int column = first[0]; column <= last[0]; ++column) {
        const float both = weight(p.at(0, column, row), padded_x) * weight(p.at(1, column, row), padded_y);
        sum += both * load<4>(line + column * 4);
      }
    }
    return sum;
  }
};
