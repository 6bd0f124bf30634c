// The transforms of Winograd's F(4 x 4, 3 x 3), from Lavin and Gray 2016, "Fast Algorithms for Convolutional Neural
// Networks", section 4.3. With a 6 x 6 input tile d and a 3 x 3 filter g, the 4 x 4 output tile is
//
//   Y = At [(G g Gt) * (Bt d B)] A,   where * multiplies element by element.
//
// Each struct applies one of the paper's matrices to a column of FROM values, and gives TO values.
#pragma once

#include "common/formats.h"

namespace winograd {

// One vector register of channels.
using Floats = Lanes<SIMD_WIDTH>;

// Transforms the input.
struct Bt {
  static constexpr int FROM = 6;
  static constexpr int TO = 6;

  static INLINE void apply(const Floats* d, Floats* result) {
    const Floats even_at_one = d[4] - 4.f * d[2];
    const Floats odd_at_one = d[3] - 4.f * d[1];
    const Floats even_at_two = d[4] - d[2];
    const Floats odd_at_two = d[3] - d[1];
    result[0] = 4.f * (d[0] - d[2]) + even_at_two;
    result[1] = even_at_one + odd_at_one;
    result[2] = even_at_one - odd_at_one;
    result[3] = even_at_two + 2.f * odd_at_two;
    result[4] = even_at_two - 2.f * odd_at_two;
    result[5] = (d[5] - d[3]) - 4.f * odd_at_two;
  }
};

// Transforms the filter.
struct G {
  static constexpr int FROM = 3;
  static constexpr int TO = 6;

  static INLINE void apply(const Floats* g, Floats* result) {
    const Floats even_at_one = (g[0] + g[2]) * (-1.f / 6);
    const Floats odd_at_one = g[1] * (-1.f / 6);
    const Floats even_at_two = g[0] * (1.f / 24) + g[2] * (1.f / 6);
    result[0] = 0.25f * g[0];
    result[1] = even_at_one + odd_at_one;
    result[2] = even_at_one - odd_at_one;
    result[3] = even_at_two - 0.5f * odd_at_one;
    result[4] = even_at_two + 0.5f * odd_at_one;
    result[5] = g[2];
  }
};

// Takes the products back to the output.
struct At {
  static constexpr int FROM = 6;
  static constexpr int TO = 4;

  static INLINE void apply(const Floats* m, Floats* result) {
    const Floats sum_at_one = m[1] + m[2];
    const Floats difference_at_one = m[1] - m[2];
    const Floats sum_at_two = m[3] + m[4];
    const Floats difference_at_two = m[3] - m[4];
    result[0] = m[0] + sum_at_one + sum_at_two;
    result[1] = difference_at_one + 2.f * difference_at_two;
    result[2] = sum_at_one + 4.f * sum_at_two;
    result[3] = difference_at_one + m[5] + 8.f * difference_at_two;
  }
};

// The adjoint of At. It transforms the output's gradient.
struct A {
  static constexpr int FROM = 4;
  static constexpr int TO = 6;

  static INLINE void apply(const Floats* d, Floats* result) {
    const Floats even_at_one = d[0] + d[2];
    const Floats odd_at_one = d[1] + d[3];
    const Floats even_at_two = d[0] + 4.f * d[2];
    const Floats odd_at_two = d[1] + 4.f * d[3];
    result[0] = d[0];
    result[1] = even_at_one + odd_at_one;
    result[2] = even_at_one - odd_at_one;
    result[3] = even_at_two + 2.f * odd_at_two;
    result[4] = even_at_two - 2.f * odd_at_two;
    result[5] = d[3];
  }
};

// The adjoint of G. It takes the transformed filter's gradient back to the filter.
struct Gt {
  static constexpr int FROM = 6;
  static constexpr int TO = 3;

  static INLINE void apply(const Floats* m, Floats* result) {
    const Floats scaled_sum_at_one = (m[1] + m[2]) * (-1.f / 6);
    const Floats sum_at_two = m[3] + m[4];
    result[0] = 0.25f * m[0] + scaled_sum_at_one + sum_at_two * (1.f / 24);
    result[1] = (m[2] - m[1]) * (1.f / 6) + (m[3] - m[4]) * (1.f / 12);
    result[2] = scaled_sum_at_one + sum_at_two * (1.f / 6) + m[5];
  }
};

// Applies a matrix to the columns of a tile, and then to its rows. The tile comes from `read(row, column)`, and the
// result goes to `write(row, column, value)`.
template <class Matrix, class Read, class Write>
INLINE void transform_tile(const Read& read, const Write& write) {
  Floats halfway[Matrix::TO][Matrix::FROM];
  UNROLL
  for (int j = 0; j < Matrix::FROM; ++j) {
    Floats column[Matrix::FROM];
    UNROLL
    for (int i = 0; i < Matrix::FROM; ++i) column[i] = read(i, j);
    Floats result[Matrix::TO];
    Matrix::apply(column, result);
    UNROLL
    for (int i = 0; i < Matrix::TO; ++i) halfway[i][j] = result[i];
  }
  UNROLL
  for (int i = 0; i < Matrix::TO; ++i) {
    Floats result[Matrix::TO];
    Matrix::apply(halfway[i], result);
    UNROLL
    for (int j = 0; j < Matrix::TO; ++j) write(i, j, result[j]);
  }
}

}  // namespace winograd
