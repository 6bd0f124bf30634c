// The warp of warp.h for a GPU. A thread makes a square of 2 x 2 pixels, because those share most of their loads.
#pragma once

#include "kernels/warp.h"

// One thread's pixels, and what they have gathered so far.
struct Square {
  int row;
  int column;
  Lanes<4> sums[2][2];

  // Threads are numbered down a band of four squares first, and then along it. The 32 threads of a warp thus cover a
  // compact patch, whose reads stay close together under any rotation.
  INLINE Square(int side, int thread) {
    const int squares_per_row = (side + 1) / 2;
    const int band = thread / 4 / squares_per_row;
    row = 2 * (band * 4 + thread % 4);
    column = 2 * (thread / 4 % squares_per_row);
  }

  // Writes the pixels that lie within a picture of `side`.
  INLINE void save(float* pictures, Index picture, int side) {
    UNROLL
    for (int i = 0; i < 2; ++i) {
      UNROLL
      for (int j = 0; j < 2; ++j) {
        sums[i][j].word[3] = 0.f;  // The fourth float is padding, and this lets the compiler drop its arithmetic.
        if (row + i < side && column + j < side) {
          store(pictures + ((picture * side + row + i) * side + column + j) * 4, sums[i][j]);
        }
      }
    }
  }
};

// Along one axis, the weights that a sample gives to `Count` pixels of the reflected picture, from `first` on.
template <int Count>
struct Weights {
  float of[Count];

  INLINE Weights(const WarpArguments& arguments, const Neighbours& neighbours, int first) {
    // Far from the sample, the clamped index reads only the zeros around the taps.
    const int tap = smaller_of(larger_of(2 * first - neighbours.lower + 6, -2 * Count), 13);
    const float* taps = arguments.table + TABLE_MARGIN + tap;
    UNROLL
    for (int j = 0; j < Count; ++j) {
      of[j] = neighbours.upper_weight * taps[2 * j] + neighbours.lower_weight * taps[2 * j + 1];
    }
  }
};

// Along one axis, the pixels [first, end) of the reflected picture on which a square's four samples depend.
struct Span {
  int first = INT32_MAX;
  int end = 0;

  INLINE Span(const WarpArguments& arguments, const Neighbours* corners) {
    UNROLL
    for (int corner = 0; corner < 4; ++corner) {
      first = smaller_of(first, corners[corner].footprint_start());
      end = larger_of(end, corners[corner].footprint_start() + FOOTPRINT);
    }
    first = larger_of(first, 0);
    end = smaller_of(end, reflected_size(arguments));
  }
};

struct GpuWarp : WarpArguments {
  static constexpr int SUMS = 0;
  // Unless the picture shrinks to about half, this many columns serve all four samples in one pass.
  static constexpr int COLUMNS = 8;

  template <class, int>
  INLINE void run(Index picture, int thread, int, Lanes<4>*) const {
    const Placement placement(*this, picture);
    Square square(samples, thread);
    // The four corners are numbered row by row.
    const auto around = [&](Axis axis, int corner) {
      const float place = placement.at(axis, square.column + corner % 2, square.row + corner / 2);
      return Neighbours(place, upsampled_size(*this));
    };
    const Neighbours across[] = {around(HORIZONTAL, 0), around(HORIZONTAL, 1), around(HORIZONTAL, 2),
                                 around(HORIZONTAL, 3)};
    const Neighbours down[] = {around(VERTICAL, 0), around(VERTICAL, 1), around(VERTICAL, 2), around(VERTICAL, 3)};
    const Span columns(*this, across);
    const Span rows(*this, down);
    const Channels<float, 4> input(x, picture, Plane{size, size}, 4, 0);

    for (int left = columns.first; left < columns.end; left += COLUMNS) {
      Weights<COLUMNS> column_weights[] = {
          {*this, across[0], left}, {*this, across[1], left}, {*this, across[2], left}, {*this, across[3], left}};
      int source_columns[COLUMNS];
      UNROLL
      for (int j = 0; j < COLUMNS; ++j) {
        const bool is_used = left + j < columns.end;
        source_columns[j] = keep_in_register(unreflect(*this, is_used ? left + j : left));
        UNROLL
        for (int corner = 0; corner < 4; ++corner) {
          column_weights[corner].of[j] = keep_in_register(is_used ? column_weights[corner].of[j] : 0.f);
        }
      }

      for (int row = rows.first; row < rows.end; ++row) {
        const int row_start = unreflect(*this, row) * size;
        Lanes<4> row_sums[4];
        UNROLL
        for (int j = 0; j < COLUMNS; ++j) {
          const Lanes<4> pixel = input.get(row_start + source_columns[j]);
          UNROLL
          for (int corner = 0; corner < 4; ++corner) row_sums[corner] += column_weights[corner].of[j] * pixel;
        }
        UNROLL
        for (int corner = 0; corner < 4; ++corner) {
          const float row_weight = Weights<1>(*this, down[corner], row).of[0];
          square.sums[corner / 2][corner % 2] += row_weight * row_sums[corner];
        }
      }
    }
    square.save(y, picture, samples);
  }
};

// The adjoint gathers instead of scattering, so it needs no atomic additions. The reflected picture shows a square of
// the original nine times, and the square's thread collects the samples near each of those copies.
struct GpuWarpAdjoint : WarpArguments {
  static constexpr int SUMS = 0;

  // Along one axis, the three parts of the reflected picture.
  enum Part { MIRRORED_BEFORE, ORIGINAL, MIRRORED_AFTER };

  // The samples from `first` to `last`, inclusive, along one axis.
  struct Range {
    int first;
    int last;
  };

  template <class, int>
  INLINE void run(Index picture, int thread, int, Lanes<4>*) const {
    const Placement placement(*this, picture);
    Square square(size, thread);
    if (square.row >= size) return;

    for (int copy = 0; copy < 9; ++copy) {
      const Part across = Part(copy % 3);
      const Part down = Part(copy / 3);
      Lanes<4> found[2][2];
      collect(placement, picture, copy_start(square.column, across), copy_start(square.row, down), found);

      // A mirrored copy shows the square's rows, or its columns, in reverse. The choices are spelled out because
      // a computed index would move `found` out of the registers.
      UNROLL
      for (int i = 0; i < 2; ++i) {
        const Lanes<4> left = down == ORIGINAL ? found[i][0] : found[1 - i][0];
        const Lanes<4> right = down == ORIGINAL ? found[i][1] : found[1 - i][1];
        UNROLL
        for (int j = 0; j < 2; ++j) {
          if (is_shown(square.row + i, down) && is_shown(square.column + j, across)) {
            const bool is_on_the_left = (across == ORIGINAL) == (j == 0);
            square.sums[i][j] += is_on_the_left ? left : right;
          }
        }
      }
    }
    square.save(y, picture, size);
  }

  // Where the pair of pixels `at` and `at` + 1 begins in one part of the reflected picture.
  INLINE int copy_start(int at, Part part) const {
    const int last = size - 1;
    if (part == ORIGINAL) return last + at;
    return (part == MIRRORED_BEFORE ? last : 3 * last) - at - 1;
  }

  // A mirrored part does not repeat the edge that it is mirrored about.
  INLINE bool is_shown(int at, Part part) const {
    return part == ORIGINAL || at != (part == MIRRORED_BEFORE ? 0 : size - 1);
  }

  // The whole numbers from `low` to `high` that are positions of samples.
  INLINE Range samples_within(float low, float high) const {
    const float first = fminf(fmaxf(ceilf(low), 0.f), samples);
    const float last = fmaxf(fminf(floorf(high), samples - 1), -1.f);
    return {int(first), int(last)};
  }

  // Adds to `found` all samples that depend on the 2 x 2 pixels at (left, top) of the reflected picture.
  INLINE void collect(const Placement& placement, Index picture, int left, int top, Lanes<4> (&found)[2][2]) const {
    // Those samples lie within REACH of the pixels' centre, along both axes of the upsampled picture.
    constexpr float REACH = 7.5f;
    const float centre[2] = {2 * left + 1.5f - placement.origin[HORIZONTAL],
                             2 * top + 1.5f - placement.origin[VERTICAL]};

    // Cramer's rule takes that box back to the samples' grid, where it is a parallelogram. These are its bounds.
    const float determinant =
        placement.by_column[0] * placement.by_row[1] - placement.by_row[0] * placement.by_column[1];
    const float reciprocal = 1 / determinant;
    const auto bounds = [&](const float* other_direction, float sign) {
      const float middle = sign * (other_direction[1] * centre[0] - other_direction[0] * centre[1]) * reciprocal;
      const float half = REACH * (fabsf(other_direction[0]) + fabsf(other_direction[1])) * fabsf(reciprocal);
      return samples_within(middle - half, middle + half);
    };
    const Range columns = bounds(placement.by_row, 1);
    const Range rows = bounds(placement.by_column, -1);
    if (columns.first > columns.last) return;

    const Channels<float, 4> input(x, picture, Plane{samples, samples}, 4, 0);
    for (int row = rows.first; row <= rows.last; ++row) {
      // Narrow the columns to where this row crosses the parallelogram.
      float low = columns.first;
      float high = columns.last;
      UNROLL
      for (int axis = 0; axis < 2; ++axis) {
        const bool is_parallel = fabsf(placement.by_column[axis]) < 0.01f;
        if (is_parallel) continue;
        const float columns_per_pixel = 1 / placement.by_column[axis];
        const float middle = (centre[axis] - placement.by_row[axis] * row) * columns_per_pixel;
        low = fmaxf(low, middle - REACH * fabsf(columns_per_pixel));
        high = fminf(high, middle + REACH * fabsf(columns_per_pixel));
      }

      const Range crossing = samples_within(low, high);
      for (int column = crossing.first; column <= crossing.last; ++column) {
        const Weights<2> across(*this, Neighbours(placement.at(HORIZONTAL, column, row), upsampled_size(*this)), left);
        const Weights<2> down(*this, Neighbours(placement.at(VERTICAL, column, row), upsampled_size(*this)), top);
        const Lanes<4> sample = input.get(row * samples + column);
        UNROLL
        for (int i = 0; i < 2; ++i) {
          UNROLL
          for (int j = 0; j < 2; ++j) found[i][j] += down.of[i] * across.of[j] * sample;
        }
      }
    }
  }
};
