// The warp of warp.h for a CPU. A walk is a whole picture, whose rows are first reflected into a buffer, so that
// a sample reads seven runs of eight neighbouring pixels, and its adjoint adds to them.
#pragma once

#include <algorithm>
#include <vector>

#include "warp.h"

template <bool Adjoint>
struct RowWarp : WarpArguments {
  static constexpr int SUMS = 0, MARGIN = 8, GROUP = 16;

  // The footprints of some neighbouring samples along one axis, laid out for the compiler to vectorise.
  struct Footprints {
    int start[GROUP];
    float share[3][GROUP];

    BODY Footprints(const WarpArguments& a, const Placement& placement, int axis, int column, int step, int row) {
#pragma omp simd
      for (int i = 0; i < GROUP; ++i) {
        const Between between(placement.at(axis, column + i * step, row), a.extent());
        start[i] = between.start() + MARGIN;
        between.shares(share[0][i], share[1][i], share[2][i]);
      }
    }
  };

  template <class, int>
  BODY void run(Index n, int, int, Lanes<4>*) const {
    const int padded = 3 * size - 2, line = 4 * (padded + 2 * MARGIN);
    std::vector<float> buffer(Index(size + 1) * line);  // The last row stands for all that lie outside.
    std::vector<float*> rows(padded + 2 * MARGIN, &buffer[Index(size) * line]);
    for (int at = 0; at < padded; ++at) rows[at + MARGIN] = &buffer[Index(reflect(at)) * line];
    const auto each_pixel = [&](const auto& visit) {
      for (int row = 0; row < size; ++row)
        for (int at = 0; at < padded; ++at)
          visit(((n * size + row) * size + reflect(at)) * 4, &buffer[Index(row) * line + 4 * (at + MARGIN)]);
    };
    if constexpr (!Adjoint) each_pixel([&](Index pixel, float* copy) { store(copy, load<4>(x + pixel)); });
    sample(n, rows.data());
    if constexpr (Adjoint) {
      std::fill_n(y + n * size * size * 4, size * size * 4, 0.f);
      each_pixel([&](Index pixel, float* copy) { store(y + pixel, load<4>(y + pixel) + load<4>(copy)); });
    }
  }

  BODY void sample(Index n, float* const* rows) const {
    Lanes<32> phases[3];
    for (int k = 0; k < 3; ++k) {
      float repeated[32];
      for (int i = 0; i < 32; ++i) repeated[i] = i < 28 ? taps[i / 4 * 2 + k] : 0.f;
      phases[k] = load<32>(repeated);
    }
    const Placement placement(*this, n);
    // A group's samples lie far apart, so that the adjoint does not read what it has only just written.
    const int step = (samples + GROUP - 1) / GROUP;
    for (int row = 0; row < samples; ++row) {
      for (int first = 0; first < step; ++first) {
        const Footprints across(*this, placement, 0, first, step, row), down(*this, placement, 1, first, step, row);
        float weights[7][GROUP];
        UNROLL for (int j = 0; j < 7; ++j)
          store(weights[j], taps[2 * j] * load<GROUP>(down.share[0]) + taps[2 * j + 1] * load<GROUP>(down.share[1]) +
                                taps[2 * j + 2] * load<GROUP>(down.share[2]));
        for (int i = 0, column = first; column < samples; ++i, column += step) {
          const Index at = ((n * samples + row) * samples + column) * 4;
          float* const* near = rows + down.start[i];
          const int left = 4 * across.start[i];
          Lanes<32> run = across.share[0][i] * phases[0] + across.share[1][i] * phases[1] + across.share[2][i] * phases[2];
          if constexpr (Adjoint) {
            run = run * Lanes<32>::repeat(x + at);
            UNROLL for (int j = 0; j < 7; ++j) store(near[j] + left, load<32>(near[j] + left) + weights[j][i] * run);
          } else {
            Lanes<32> sum;
            UNROLL for (int j = 0; j < 7; ++j) sum += weights[j][i] * load<32>(near[j] + left);
            const auto pixel = (sum * run).template fold<4>();
            memcpy(y + at, &pixel, sizeof pixel);
          }
        }
      }
    }
  }
};
