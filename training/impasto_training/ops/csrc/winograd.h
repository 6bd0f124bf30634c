// 3 x 3 convolution by F(4 x 4, 3 x 3) (Lavin and Gray 2016, section 4.3): a quarter of the multiplications.
// For CPUs, where they are the limit. It computes in float32, a block of tiles at a time, within the cache.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "grid.h"

// y = x * weight, with a padding of one. If `partner` is given, dweight is the gradient of sum(y * partner).
// Both sides and both channel counts are multiples of 4 and 16. Either result may be null.
struct WinogradArguments {
  Index n;
  int height, width, inputs, outputs;
  const SCALAR *x, *weight, *partner;  // weight and dweight are [3, 3, inputs, outputs].
  SCALAR *y, *dweight;
};

namespace winograd {

constexpr int S = SIMD_WIDTH, POINTS = 36;
using L = Lanes<S>;

// The paper's matrices, applied along one axis.
struct Bt {
  static constexpr int from = 6, to = 6;
  static BODY void apply(const L* d, L* r) {
    const L a = d[4] - 4.f * d[2], b = d[3] - 4.f * d[1], c = d[4] - d[2], e = d[3] - d[1];
    r[0] = 4.f * (d[0] - d[2]) + c, r[5] = (d[5] - d[3]) - 4.f * e;
    r[1] = a + b, r[2] = a - b, r[3] = c + 2.f * e, r[4] = c - 2.f * e;
  }
};

struct At {
  static constexpr int from = 6, to = 4;
  static BODY void apply(const L* m, L* r) {
    const L a = m[1] + m[2], b = m[1] - m[2], c = m[3] + m[4], e = m[3] - m[4];
    r[0] = m[0] + a + c, r[1] = b + 2.f * e, r[2] = a + 4.f * c, r[3] = b + m[5] + 8.f * e;
  }
};

struct A {
  static constexpr int from = 4, to = 6;
  static BODY void apply(const L* d, L* r) {
    const L a = d[0] + d[2], b = d[1] + d[3], c = d[0] + 4.f * d[2], e = d[1] + 4.f * d[3];
    r[0] = d[0], r[1] = a + b, r[2] = a - b, r[3] = c + 2.f * e, r[4] = c - 2.f * e, r[5] = d[3];
  }
};

struct G {
  static constexpr int from = 3, to = 6;
  static BODY void apply(const L* g, L* r) {
    const L a = (g[0] + g[2]) * (-1.f / 6), b = g[1] * (-1.f / 6), c = g[0] * (1.f / 24) + g[2] * (1.f / 6);
    r[0] = 0.25f * g[0], r[1] = a + b, r[2] = a - b, r[3] = c - 0.5f * b, r[4] = c + 0.5f * b, r[5] = g[2];
  }
};

struct Gt {
  static constexpr int from = 6, to = 3;
  static BODY void apply(const L* m, L* r) {
    const L a = (m[1] + m[2]) * (-1.f / 6), c = m[3] + m[4];
    r[0] = 0.25f * m[0] + a + c * (1.f / 24);
    r[1] = (m[2] - m[1]) * (1.f / 6) + (m[3] - m[4]) * (1.f / 12);
    r[2] = a + c * (1.f / 6) + m[5];
  }
};

template <class M, class Read, class Write>
BODY void both_axes(const Read& read, const Write& write) {
  L half[M::to][M::from];
  UNROLL for (int j = 0; j < M::from; ++j) {
    L column[M::from], result[M::to];
    UNROLL for (int i = 0; i < M::from; ++i) column[i] = read(i, j);
    M::apply(column, result);
    UNROLL for (int i = 0; i < M::to; ++i) half[i][j] = result[i];
  }
  UNROLL for (int i = 0; i < M::to; ++i) {
    L result[M::to];
    M::apply(half[i], result);
    UNROLL for (int j = 0; j < M::to; ++j) write(i, j, result[j]);
  }
}

// A matrix for each of the 36 points, in panels of Width columns. The odd gaps keep them out of each other's cache sets.
template <int Width>
struct Points {
  struct alignas(64) Line {
    float values[16];
  };
  Index rows, gap;
  std::unique_ptr<Line[]> lines;

  Points(Index rows, Index columns) : rows(rows), gap(rows * columns + 16), lines(new Line[POINTS * gap / 16]) {}
  BODY float* at(int point, Index row, Index column) const {
    return lines[0].values + point * gap + (column / Width * rows + row) * Width + column % Width;
  }
};

// c[Rows, Width] = a b, or += it. The element (row, k) of a is at a(row, k); b and c have rows of Width.
template <int Rows, int Width, class Left>
BODY void multiply(const Left& a, const float* b, int depth, float* c, bool accumulate) {
  Lanes<Width> sums[Rows];
  if (accumulate) UNROLL for (int row = 0; row < Rows; ++row) sums[row] = load<Width>(c + row * Width);
  for (int outer = 0; outer < depth; outer += 8) {
    UNROLL for (int k = 0; k < 8; ++k) {
      const Lanes<Width> right = load<Width>(b + (outer + k) * Width);
      UNROLL for (int row = 0; row < Rows; ++row) sums[row] += a(row, outer, k) * right;
    }
  }
  UNROLL for (int row = 0; row < Rows; ++row) store(c + row * Width, sums[row]);
}

template <int Width>
struct Block {
  static constexpr int ROWS = Width == 4 * S || (S < 16 && Width == 2 * S) ? 4 : 8;
  const WinogradArguments a;
  Points<16> v;
  Points<Width> m;
  Index first = 0;
  int count = 0, padded = 0;

  Block(const WinogradArguments& a, int tiles) : a(a), v(tiles, a.inputs), m(tiles, a.outputs) {}

  // Calls visit(tile, its first pixel, its row, its column). Tiles beyond the end have no pixel: -1.
  template <class Visit>
  BODY void each_tile(const Visit& visit) const {
    Index n = first / (a.width / 4) / (a.height / 4);
    int row = first / (a.width / 4) % (a.height / 4) * 4, column = first % (a.width / 4) * 4;
    for (int tile = 0; tile < padded; ++tile) {
      visit(tile, tile < count ? (n * a.height + row) * a.width + column : -1, row, column);
      if ((column += 4) == a.width) column = 0, row += 4;
      if (row == a.height) row = 0, ++n;
    }
  }

  __attribute__((flatten, noinline)) void read_inputs() const {
    const Index gap = v.gap, step = a.inputs, line = step * a.width;
    each_tile([&](int tile, Index pixel, int row, int column) {
      const bool top = row > 0, bottom = row + 4 < a.height, left = column > 0, right = column + 4 < a.width;
      for (int c = 0; c < a.inputs; c += S) {
        const Index corner = pixel * step + c - line - step;
        const auto write = [out = v.at(0, tile, c), gap](int i, int j, L value) { store(out + (6 * i + j) * gap, value); };
        if (pixel < 0) {
          for (int point = 0; point < POINTS; ++point) write(0, point, L());
          continue;
        }
        both_axes<Bt>(
            [&, x = a.x](int i, int j) {
              const bool inside = (i > 0 || top) && (i < 5 || bottom) && (j > 0 || left) && (j < 5 || right);
              return inside ? load<S>(x + (corner + i * line + j * step)) : L();
            },
            write);
      }
    });
  }

  __attribute__((flatten, noinline)) void write_outputs(const Points<Width>& u) const {
    const Index gap = m.gap, step = a.outputs, line = step * a.width, panel = v.rows;
    for (int point = 0; point < POINTS; ++point)
      for (int k = 0; k < a.outputs; k += Width)
        for (int tile = 0; tile < padded; tile += ROWS) {
          const auto left = [from = v.at(point, tile, 0), panel](int row, int outer, int k) {
            return (from + (outer & ~15) * panel + (outer & 8))[row * 16 + k];
          };
          multiply<ROWS, Width>(left, u.at(point, 0, k), a.inputs, m.at(point, tile, k), false);
        }
    each_tile([&](int tile, Index pixel, int, int) {
      for (int k = 0; pixel >= 0 && k < a.outputs; k += S)
        both_axes<At>([from = m.at(0, tile, k), gap](int i, int j) { return load<S>(from + (6 * i + j) * gap); },
                      [out = a.y + pixel * step + k, line, step](int i, int j, L value) { store(out + i * line + j * step, value); });
    });
  }

  __attribute__((flatten, noinline)) void add_gradient(const Points<Width>& du, bool accumulate) const {
    const Index gap = m.gap, step = a.outputs, line = step * a.width;
    each_tile([&](int tile, Index pixel, int, int) {
      for (int k = 0; k < a.outputs; k += S)
        both_axes<A>([&, from = a.partner](int i, int j) { return pixel < 0 ? L() : load<S>(from + pixel * step + k + i * line + j * step); },
                     [out = m.at(0, tile, k), gap](int i, int j, L value) { store(out + (6 * i + j) * gap, value); });
    });
    for (int point = 0; point < POINTS; ++point)
      for (int k = 0; k < a.outputs; k += Width)
        for (int c = 0; c < a.inputs; c += ROWS) {
          const auto left = [from = v.at(point, 0, c)](int row, int outer, int k) { return (from + outer * 16)[k * 16 + row]; };
          multiply<ROWS, Width>(left, m.at(point, 0, k), padded, du.at(point, c, k), accumulate);
        }
  }
};

template <int Width>
void convolve(const WinogradArguments& a, int threads) {
  // A block must use each transformed weight often enough to pay for fetching it.
  const Index tiles = a.n * (a.height / 4) * (a.width / 4), share = (tiles + 8 * threads - 1) / (8 * threads) * 8;
  const int size = std::min<Index>(share, std::clamp(std::min(a.inputs, a.outputs) / 4 / 8 * 8, 32, 128));
  const Index blocks = (tiles + size - 1) / size;
  const int workers = std::min<Index>(threads, blocks);
  const Points<Width> u(a.y ? a.inputs : 0, a.outputs);
  std::vector<Block<Width>> scratch;
  std::vector<Points<Width>> du;
  for (int worker = 0; worker < workers; ++worker) scratch.push_back(Block<Width>(a, size)), du.emplace_back(a.dweight ? a.inputs : 0, a.outputs);
  const auto tap = [&](int i, int j, int c, int k) { return (Index(3 * i + j) * a.inputs + c) * a.outputs + k; };
#pragma omp parallel num_threads(threads)
  {
#pragma omp for
    for (int c = 0; c < (a.y ? a.inputs : 0); ++c)
      for (int k = 0; k < a.outputs; k += S)
        both_axes<G>([&](int i, int j) { return load<S>(a.weight + tap(i, j, c, k)); },
                     [out = u.at(0, c, k), gap = u.gap](int i, int j, L value) { store(out + (6 * i + j) * gap, value); });
#pragma omp for schedule(static, 1)
    for (int worker = 0; worker < workers; ++worker) {
      Block<Width>& block = scratch[worker];
      for (Index first = blocks * worker / workers, number = first; number < blocks * (worker + 1) / workers; ++number) {
        block.first = number * size, block.count = std::min<Index>(size, tiles - block.first);
        block.padded = (block.count + 7) / 8 * 8;
        block.read_inputs();
        if (a.y) block.write_outputs(u);
        if (a.dweight) block.add_gradient(du[worker], number > first);
      }
    }
#pragma omp for
    for (int c = 0; c < (a.dweight ? a.inputs : 0); ++c)
      for (int k = 0; k < a.outputs; k += S)
        both_axes<Gt>(
            [&](int i, int j) {
              L sum;
              for (const Points<Width>& each : du) sum += load<S>(each.at(6 * i + j, c, k));
              return sum;
            },
            [&](int i, int j, L value) { store(a.dweight + tap(i, j, c, k), value); });
  }
}

}  // namespace winograd

extern "C" const char* convolve(const WinogradArguments* a, const Target* target) try {
  if (SIMD_WIDTH == 16 && a->outputs % 64 == 0) winograd::convolve<SIMD_WIDTH == 16 ? 64 : 16>(*a, target->threads);
  else if (SIMD_WIDTH == 16 && a->outputs % 32 == 0) winograd::convolve<SIMD_WIDTH == 16 ? 32 : 16>(*a, target->threads);
  else winograd::convolve<16>(*a, target->threads);
  return nullptr;
} catch (const std::bad_alloc&) {
  return "out of memory";
}
