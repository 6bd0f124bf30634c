// Resampling by any FIR filter, plus an addend.
#pragma once

#include "grid.h"

// One axis of: insert up - 1 zeros after each sample, pad, correlate with the taps, keep every down-th.
struct Axis {
  int taps, up, down, pad, tap_step;

  // Output `at` reads the samples [first, end) of `size`; the first one meets tap number `tap`.
  BODY void reach(int at, int size, int& first, int& end, int& tap) const {
    const int start = at * down - pad;
    first = samples_before(start);
    end = samples_before(start + taps);
    end = end < size ? end : size;
    tap = first * up - start;
  }

  BODY int samples_before(int position) const {
    if (position <= 0) return 0;
    return up == 1 ? position : up == 2 ? (position + 1) >> 1 : (position + up - 1) / up;
  }
};

struct FirArguments {
  Grid grid;
  Plane plane, source;
  Axis along, across;
  float taps[64];
  const void *x, *addend;
  void* y;
};

// Away from the borders, a filter that reads Lines x Length samples for each output has its loops unrolled.
template <int Lines, int Length>
struct Fir : FirArguments {
  static constexpr int SUMS = 0;

  template <class T, int V>
  BODY void run(Index n, int number, int c, Lanes<V>*) const {
    const Walk walk(grid, plane, number);
    const Channels<T, V> in(x, n, source, grid.channels, c), added(addend, n, plane, grid.channels, c);
    const Channels<T, V> out(y, n, plane, grid.channels, c);
    int top, bottom, top_tap, left, right, left_tap;
    across.reach(walk.line, source.lines, top, bottom, top_tap);
    for (int at = walk.first; at < walk.end; ++at) {
      along.reach(at, source.length, left, right, left_tap);
      const int pixel = plane.pixel(walk.line, at), corner = source.pixel(top, left);
      const int first_tap = top_tap * across.tap_step + left_tap * along.tap_step;
      Lanes<V> sum;
      if (added) added.prefetch(plane, walk, at), sum = added(pixel);
      const auto add = [&](int v, int u) {
        const float tap = taps[first_tap + v * across.up * across.tap_step + u * along.up * along.tap_step];
        sum += tap * in(corner + source.pixel(v, u));
      };
      if (bottom - top == Lines && right - left == Length) {
        if (Lines == 4 && Length == 4 && right + AHEAD <= source.length) {
          UNROLL for (int k = 0; k < 4; ++k) in.prefetch(corner + source.pixel(1 + k % 2, 2 + AHEAD + k / 2));
        }
        UNROLL for (int v = 0; v < Lines; ++v) UNROLL for (int u = 0; u < Length; ++u) add(v, u);
      } else {
        for (int v = 0; v < bottom - top; ++v)
          for (int u = 0; u < right - left; ++u) add(v, u);
      }
      out.set(pixel, sum);
    }
  }
};
