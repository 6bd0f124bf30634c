// Resampling by any FIR filter, plus an addend. `reference.fir` defines the result.
#pragma once

#include "common/grid.h"

// The input samples [first, end) that one output reads along one axis.
struct FirWindow {
  int first;
  int end;
  int first_tap;  // The tap that meets sample `first`.

  // `at` is the output's position, and `size` the number of input samples on the axis.
  INLINE FirWindow(const FirAxis& axis, int at, int size) {
    const int start = at * axis.down - axis.pad;
    first = samples_before(axis, start);
    end = smaller_of(samples_before(axis, start + axis.taps), size);
    first_tap = first * axis.up - start;
  }

  INLINE int count() const { return end - first; }

 private:
  // How many input samples lie before a position of the upsampled signal. The usual rates need no division.
  static INLINE int samples_before(const FirAxis& axis, int position) {
    if (position <= 0) return 0;
    if (axis.up == 1) return position;
    if (axis.up == 2) return (position + 1) >> 1;
    return (position + axis.up - 1) / axis.up;
  }
};

// The loops are unrolled wherever an output reads `Lines` lines of `Length` samples, as it does away from the borders.
template <int Lines, int Length>
struct Fir : FirArguments {
  static constexpr int SUMS = 0;

  template <class T, int V>
  INLINE void run(Index sample, int walk_number, int channel, Lanes<V>*) const {
    const Walk walk(grid, plane, walk_number);
    const Channels<T, V> input(x, sample, source, grid.channels, channel);
    const Channels<T, V> added(addend, sample, plane, grid.channels, channel);
    const Channels<T, V> output(y, sample, plane, grid.channels, channel);
    const FirWindow lines(across, walk.line, source.lines);

    for (int at = walk.first; at < walk.end; ++at) {
      const FirWindow positions(along, at, source.line_length);
      const int corner = pixel_at(source, lines.first, positions.first);
      const int corner_tap = lines.first_tap * across.tap_step + positions.first_tap * along.tap_step;

      Lanes<V> sum;
      if (added) sum = added.get(plane, walk, at);
      const auto add_sample = [&](int line, int position) {
        const float tap = taps[corner_tap + line * across.up * across.tap_step + position * along.up * along.tap_step];
        sum += tap * input.get(corner + pixel_at(source, line, position));
      };

      if (lines.count() == Lines && positions.count() == Length) {
        if (Lines == 4 && Length == 4 && positions.end + PREFETCH_DISTANCE <= source.line_length) {
          // A downsampling walk owns the middle two lines, and moves on by two samples. Its neighbours fetch the rest.
          UNROLL
          for (int i = 0; i < 4; ++i)
            input.prefetch(corner + pixel_at(source, 1 + i % 2, 2 + PREFETCH_DISTANCE + i / 2));
        }
        UNROLL
        for (int line = 0; line < Lines; ++line) {
          UNROLL
          for (int position = 0; position < Length; ++position) add_sample(line, position);
        }
      } else {
        for (int line = 0; line < lines.count(); ++line) {
          for (int position = 0; position < positions.count(); ++position) add_sample(line, position);
        }
      }
      output.set(pixel_at(plane, walk.line, at), sum);
    }
  }
};
