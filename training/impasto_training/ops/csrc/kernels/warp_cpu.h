// The warp of warp.h for a CPU.
//
// One walk is a whole picture. Its rows are first reflected into a buffer, so that a sample reads seven runs of eight
// neighbouring pixels, which fill whole vectors. The adjoint adds to the same runs, and then folds the buffer back.
#pragma once

#include <algorithm>
#include <vector>

#include "kernels/warp.h"

template <bool Adjoint>
struct CpuWarp : WarpArguments {
  static constexpr int SUMS = 0;
  static constexpr int MARGIN = 8;  // Pixels of zeros around the reflected picture, so that no run needs a check.
  static constexpr int GROUP = 16;  // How many samples have their weights computed together.
  static constexpr int RUN = 32;    // The floats in a run of eight pixels.

  // The footprints of a group of samples along one axis, laid out for the compiler to vectorise.
  // Pixel `start + j` has the weight shares[0] * taps[2 j] + shares[1] * taps[2 j + 1] + shares[2] * taps[2 j + 2].
  struct Footprints {
    int start[GROUP];
    float shares[3][GROUP];

    // The group's samples are on `row`, `spacing` columns apart.
    INLINE Footprints(const Placement& placement, Axis axis, int upsampled, int row, int first_column, int spacing) {
#pragma omp simd
      for (int i = 0; i < GROUP; ++i) {
        const Neighbours neighbours(placement.at(axis, first_column + i * spacing, row), upsampled);
        const bool is_odd = neighbours.lower & 1;
        start[i] = neighbours.footprint_start() + MARGIN;
        shares[0][i] = is_odd ? 0.f : neighbours.upper_weight;
        shares[1][i] = is_odd ? neighbours.upper_weight : neighbours.lower_weight;
        shares[2][i] = is_odd ? neighbours.lower_weight : 0.f;
      }
    }
  };

  template <class, int>
  INLINE void run(Index picture, int, int, Lanes<4>*) const {
    const int reflected = reflected_size(*this);
    const Index row_floats = 4 * (reflected + 2 * MARGIN);

    // Only columns are reflected by copying. Rows are reflected by pointers, and the buffer's extra row of zeros
    // stands for all that lie outside.
    std::vector<float> buffer((size + 1) * row_floats);
    std::vector<float*> rows(reflected + 2 * MARGIN, &buffer[size * row_floats]);
    for (int row = 0; row < reflected; ++row) rows[row + MARGIN] = &buffer[unreflect(*this, row) * row_floats];

    // Calls visit(the offset of a pixel in the picture's tensor, one of its copies in the buffer).
    const auto for_each_copy = [&](const auto& visit) {
      for (int row = 0; row < size; ++row) {
        for (int column = 0; column < reflected; ++column) {
          const Index offset = ((picture * size + row) * size + unreflect(*this, column)) * 4;
          visit(offset, &buffer[row * row_floats + 4 * (column + MARGIN)]);
        }
      }
    };

    if constexpr (Adjoint) {
      visit_samples(picture, rows.data());
      std::fill_n(y + picture * size * size * 4, size * size * 4, 0.f);
      for_each_copy([&](Index offset, float* copy) { store(y + offset, load<4>(y + offset) + load<4>(copy)); });
    } else {
      for_each_copy([&](Index offset, float* copy) { store(copy, load<4>(x + offset)); });
      visit_samples(picture, rows.data());
    }
  }

  // Gathers each sample from `rows` into y. The adjoint scatters each sample of x to them.
  INLINE void visit_samples(Index picture, float* const* rows) const {
    // For each share, the taps that it multiplies, repeated for the four floats of a pixel.
    Lanes<RUN> share_taps[3];
    for (int share = 0; share < 3; ++share) {
      float repeated[RUN];
      for (int i = 0; i < RUN; ++i) repeated[i] = i < 4 * FOOTPRINT ? taps[i / 4 * 2 + share] : 0.f;
      share_taps[share] = load<RUN>(repeated);
    }
    const Placement placement(*this, picture);
    const int upsampled = upsampled_size(*this);
    // A group's samples lie far apart, so that the adjoint does not read what it has only just written.
    const int spacing = (samples + GROUP - 1) / GROUP;

    for (int row = 0; row < samples; ++row) {
      for (int first_column = 0; first_column < spacing; ++first_column) {
        const Footprints across(placement, HORIZONTAL, upsampled, row, first_column, spacing);
        const Footprints down(placement, VERTICAL, upsampled, row, first_column, spacing);
        float row_weights[FOOTPRINT][GROUP];
        UNROLL
        for (int j = 0; j < FOOTPRINT; ++j) {
          store(row_weights[j], taps[2 * j] * load<GROUP>(down.shares[0]) +
                                    taps[2 * j + 1] * load<GROUP>(down.shares[1]) +
                                    taps[2 * j + 2] * load<GROUP>(down.shares[2]));
        }

        for (int i = 0, column = first_column; column < samples; ++i, column += spacing) {
          const Index offset = ((picture * samples + row) * samples + column) * 4;
          float* const* near_rows = rows + down.start[i];
          const int left = 4 * across.start[i];
          const Lanes<RUN> column_weights = across.shares[0][i] * share_taps[0] + across.shares[1][i] * share_taps[1] +
                                            across.shares[2][i] * share_taps[2];

          if constexpr (Adjoint) {
            const Lanes<RUN> spread = column_weights * Lanes<RUN>::repeat(x + offset);
            UNROLL
            for (int j = 0; j < FOOTPRINT; ++j) {
              float* run = near_rows[j] + left;
              store(run, load<RUN>(run) + row_weights[j][i] * spread);
            }
          } else {
            Lanes<RUN> columns;
            UNROLL
            for (int j = 0; j < FOOTPRINT; ++j) columns += row_weights[j][i] * load<RUN>(near_rows[j] + left);
            const auto pixel = (columns * column_weights).template fold<4>();
            memcpy(y + offset, &pixel, sizeof pixel);
          }
        }
      }
    }
  }
};
