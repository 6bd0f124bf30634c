// The warp of warp.h for a GPU.
#pragma once

#include "warp.h"

// A thread makes a square of 2 x 2 pixels, which share most of their loads. Four rows of squares take turns, so that
// 32 neighbouring threads stay close under any rotation.
struct Square {
  int row, column;
  Lanes<4> sums[2][2];

  BODY Square(int side, int number) : row(2 * (number / 4 / ((side + 1) / 2) * 4 + number % 4)) {
    column = 2 * (number / 4 % ((side + 1) / 2));
  }

  BODY void save(const WarpArguments& a, Index n, int side) {
    UNROLL for (int i = 0; i < 2; ++i) UNROLL for (int j = 0; j < 2; ++j) {
      sums[i][j].word[3] = 0.f;  // The fourth float is padding, and this spares its arithmetic.
      if (row + i < side && column + j < side) store(a.y + ((n * side + row + i) * side + column + j) * 4, sums[i][j]);
    }
  }
};

// The weights of `Count` pixels of the reflected picture, from `first` on, at a place.
template <int Count>
struct Weights {
  float of[Count];

  BODY Weights(const WarpArguments& a, const Between& between, int first) {
    const int tap = 2 * first - between.first + 6, least = -2 * Count;
    const float* taps = a.table + TABLE_MARGIN + (tap < least ? least : tap > 13 ? 13 : tap);
    UNROLL for (int j = 0; j < Count; ++j) of[j] = between.upper * taps[2 * j] + between.lower * taps[2 * j + 1];
  }
};

struct ThreadWarp : WarpArguments {
  static constexpr int SUMS = 0;

  template <class, int>
  BODY void run(Index n, int number, int, Lanes<4>*) const {
    const Placement placement(*this, n);
    Square square(samples, number);
    const auto around = [&](int axis, int k) {
      return Between(placement.at(axis, square.column + k % 2, square.row + k / 2), extent());
    };
    const Between across[] = {around(0, 0), around(0, 1), around(0, 2), around(0, 3)};
    const Between down[] = {around(1, 0), around(1, 1), around(1, 2), around(1, 3)};
    const Span columns(*this, across), rows(*this, down);
    const Channels<float, 4> in(x, n, Plane{size, size}, 4, 0);
    // Unless the picture shrinks to about half, eight columns serve all four samples.
    for (int left = columns.first; left < columns.end; left += 8) {
      Weights<8> weights[] = {
          {*this, across[0], left}, {*this, across[1], left}, {*this, across[2], left}, {*this, across[3], left}};
      int pixels[8];
      UNROLL for (int j = 0; j < 8; ++j) {
        const bool is_used = left + j < columns.end;
        pixels[j] = kept(reflect(is_used ? left + j : left));
        UNROLL for (int k = 0; k < 4; ++k) weights[k].of[j] = kept(is_used ? weights[k].of[j] : 0.f);
      }
      for (int row = rows.first; row < rows.end; ++row) {
        const int line = reflect(row) * size;
        Lanes<4> parts[4];
        UNROLL for (int j = 0; j < 8; ++j) {
          const Lanes<4> pixel = in(line + pixels[j]);
          UNROLL for (int k = 0; k < 4; ++k) parts[k] += weights[k].of[j] * pixel;
        }
        UNROLL for (int k = 0; k < 4; ++k) square.sums[k / 2][k % 2] += Weights<1>(*this, down[k], row).of[0] * parts[k];
      }
    }
    square.save(*this, n, samples);
  }

  // The pixels of the reflected picture, along one axis, on which four places depend.
  struct Span {
    int first = INT32_MAX, end = 0;

    BODY Span(const WarpArguments& a, const Between* places) {
      UNROLL for (int k = 0; k < 4; ++k) first = min(first, places[k].start()), end = max(end, places[k].start() + 7);
      first = max(first, 0), end = min(end, 3 * a.size - 2);
    }
  };
};

// The adjoint, without atomics: a square collects the samples near each of its nine reflections.
struct ThreadWarpAdjoint : WarpArguments {
  static constexpr int SUMS = 0;

  template <class, int>
  BODY void run(Index n, int number, int, Lanes<4>*) const {
    const Placement placement(*this, n);
    Square square(size, number);
    if (square.row >= size) return;
    for (int image = 0; image < 9; ++image) {
      const int across = image % 3, down = image / 3;
      Lanes<4> found[2][2];
      collect(placement, n, reflection(square.column, across), reflection(square.row, down), found);
      UNROLL for (int i = 0; i < 2; ++i) {
        const Lanes<4> first = down == 1 ? found[i][0] : found[1 - i][0], second = down == 1 ? found[i][1] : found[1 - i][1];
        UNROLL for (int j = 0; j < 2; ++j) {
          if (is_repeated(square.row + i, down) && is_repeated(square.column + j, across))
            square.sums[i][j] += (across == 1) == (j == 0) ? first : second;
        }
      }
    }
    square.save(*this, n, size);
  }

  // Where pixels `at` and `at + 1` begin in the picture before, the picture itself, or the one after.
  BODY int reflection(int at, int which) const {
    return which == 1 ? size - 1 + at : (which == 0 ? 1 : 3) * (size - 1) - at - 1;
  }

  // The pixel on an edge is not repeated beyond it.
  BODY bool is_repeated(int at, int which) const { return which == 1 || at != (which ? size - 1 : 0); }

  BODY void collect(const Placement& p, Index n, int left, int top, Lanes<4> (&found)[2][2]) const {
    constexpr float REACH = 7.5f;
    const float u = 2 * left + 1.5f - p.origin[0], v = 2 * top + 1.5f - p.origin[1];
    const float scale = 1 / (p.by_column[0] * p.by_row[1] - p.by_row[0] * p.by_column[1]);
    const auto within = [&](float low, float high) {
      return int2{int(fminf(fmaxf(ceilf(low), 0.f), samples)), int(fmaxf(fminf(floorf(high), samples - 1), -1.f))};
    };
    const auto near = [&](const float* by, float sign) {
      const float centre = sign * (by[1] * u - by[0] * v) * scale, reach = REACH * (fabsf(by[0]) + fabsf(by[1])) * fabsf(scale);
      return within(centre - reach, centre + reach);
    };
    const int2 columns = near(p.by_row, 1), rows = near(p.by_column, -1);
    if (columns.x > columns.y) return;
    const Channels<float, 4> in(x, n, Plane{samples, samples}, 4, 0);
    for (int row = rows.x; row <= rows.y; ++row) {
      // The corners of a turned square's bounding box lie outside of it.
      float low = columns.x, high = columns.y;
      UNROLL for (int axis = 0; axis < 2; ++axis) {
        if (fabsf(p.by_column[axis]) < 0.01f) continue;
        const float step = 1 / p.by_column[axis], centre = ((axis ? v : u) - p.by_row[axis] * row) * step;
        low = fmaxf(low, centre - REACH * fabsf(step)), high = fminf(high, centre + REACH * fabsf(step));
      }
      const int2 run = within(low, high);
      for (int column = run.x; column <= run.y; ++column) {
        const Weights<2> across(*this, Between(p.at(0, column, row), extent()), left);
        const Weights<2> down(*this, Between(p.at(1, column, row), extent()), top);
        const Lanes<4> sample = in(row * samples + column);
        UNROLL for (int i = 0; i < 2; ++i) UNROLL for (int j = 0; j < 2; ++j) found[i][j] += down.of[i] * across.of[j] * sample;
      }
    }
  }
};
