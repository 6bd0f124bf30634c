// 3 x 3 convolution by Winograd's method, which needs a quarter of the multiplications. On a CPU those are the limit.
//
// The output is cut into tiles of 4 x 4 pixels. A transformed tile has 36 points, and at each point the convolution is
// one matrix product over channels. In the paper's symbols that is M = V U, with the transformed inputs V
// [tiles, inputs] and the transformed weight U [inputs, outputs]. All of it is computed in float32, for one block of
// tiles at a time, so that V and M stay in the cache.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "common/parallel.h"
#include "kernels/winograd_transforms.h"

namespace winograd {

constexpr int POINTS = 36;
constexpr int INPUT_PANEL = 16;  // The panel width of V.
constexpr int DEPTH_STEP = 8;    // `multiply` takes this many terms at a time, so a block's tiles are padded to it.

inline Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

// One matrix for each of the 36 points. A matrix is stored in panels of `Width` columns, each of them row by row.
template <int Width>
struct PointMatrices {
  struct alignas(64) CacheLine {
    float values[16];
  };

  Index rows;
  Index point_stride;  // One cache line more than a matrix needs, which keeps the 36 out of each other's cache sets.
  std::unique_ptr<CacheLine[]> memory;

  PointMatrices(Index rows, Index columns)
      : rows(rows), point_stride(rows * columns + 16), memory(new CacheLine[POINTS * point_stride / 16]) {}

  INLINE float* at(int point, Index row, Index column) const {
    const Index panel = column / Width;
    return memory[0].values + point * point_stride + (panel * rows + row) * Width + column % Width;
  }

  // Functions for `transform_tile`, which read or write one vector of elements in all 36 matrices.
  INLINE auto reader(Index row, Index column) const {
    return [first = at(0, row, column), stride = point_stride](int i, int j) {
      return load<SIMD_WIDTH>(first + (6 * i + j) * stride);
    };
  }

  INLINE auto writer(Index row, Index column) const {
    return [first = at(0, row, column), stride = point_stride](int i, int j, Floats value) {
      store(first + (6 * i + j) * stride, value);
    };
  }
};

// Computes `Rows` rows of one panel of a matrix product, in registers, and stores them or adds them to `product`.
// `left(row, base, k)` is element (row, base + k) of the left matrix. `right` is a panel of `depth` rows.
template <int Rows, int Width, class Left>
INLINE void multiply(const Left& left, const float* right, int depth, float* product, bool accumulate) {
  Lanes<Width> sums[Rows];
  if (accumulate) {
    UNROLL
    for (int row = 0; row < Rows; ++row) sums[row] = load<Width>(product + row * Width);
  }
  for (int base = 0; base < depth; base += DEPTH_STEP) {
    UNROLL
    for (int k = 0; k < DEPTH_STEP; ++k) {
      const Lanes<Width> right_row = load<Width>(right + (base + k) * Width);
      UNROLL
      for (int row = 0; row < Rows; ++row) sums[row] += left(row, base, k) * right_row;
    }
  }
  UNROLL
  for (int row = 0; row < Rows; ++row) store(product + row * Width, sums[row]);
}

// One tile of a block.
struct Tile {
  int number;   // Its row in V and M.
  bool exists;  // The tiles that only pad the block do not.
  Index pixel;  // Its top left pixel, counted through the whole batch.
  int row;      // That pixel's place in its picture.
  int column;
};

// One thread's working memory, and the block of tiles that is in it. `Width` is the panel width of U and M.
template <int Width>
struct Block {
  // How many rows of a product fit in the vector registers, beside one row of the right matrix.
  static constexpr int VECTORS_PER_ROW = Width / SIMD_WIDTH;
  static constexpr int ROWS = VECTORS_PER_ROW == 4 || (VECTORS_PER_ROW == 2 && SIMD_WIDTH < 16) ? 4 : 8;

  const WinogradArguments arguments;
  PointMatrices<INPUT_PANEL> v;
  PointMatrices<Width> m;
  Index first_tile = 0;
  int tiles = 0;
  int padded_tiles = 0;

  Block(const WinogradArguments& arguments, int capacity)
      : arguments(arguments), v(capacity, arguments.inputs), m(capacity, arguments.outputs) {}

  void move_to(Index first, int count) {
    first_tile = first;
    tiles = count;
    padded_tiles = ceil_div(count, DEPTH_STEP) * DEPTH_STEP;
  }

  template <class Visit>
  INLINE void for_each_tile(const Visit& visit) const {
    const int tiles_across = arguments.width / 4;
    const int tiles_down = arguments.height / 4;
    Index sample = first_tile / tiles_across / tiles_down;
    int row = first_tile / tiles_across % tiles_down * 4;
    int column = first_tile % tiles_across * 4;
    for (int number = 0; number < padded_tiles; ++number) {
      const Index pixel = (sample * arguments.height + row) * arguments.width + column;
      visit(Tile{number, /*exists=*/number < tiles, pixel, row, column});
      column += 4;
      if (column == arguments.width) {
        column = 0;
        row += 4;
      }
      if (row == arguments.height) {
        row = 0;
        ++sample;
      }
    }
  }

  // Fills V. An input tile reaches one pixel beyond its output tile on every side.
  __attribute__((flatten, noinline)) void transform_inputs() const {
    const SCALAR* x = static_cast<const SCALAR*>(arguments.x);
    const Index pixel_stride = arguments.inputs;
    const Index row_stride = pixel_stride * arguments.width;
    for_each_tile([&](const Tile tile) {
      const bool has_above = tile.row > 0;
      const bool has_below = tile.row + 4 < arguments.height;
      const bool has_left = tile.column > 0;
      const bool has_right = tile.column + 4 < arguments.width;
      for (int input = 0; input < arguments.inputs; input += SIMD_WIDTH) {
        const auto write = v.writer(tile.number, input);
        if (!tile.exists) {
          for (int point = 0; point < POINTS; ++point) write(0, point, Floats());
          continue;
        }
        const Index corner = tile.pixel * pixel_stride + input - row_stride - pixel_stride;
        const auto read = [&](int i, int j) {
          const bool is_inside =
              (i > 0 || has_above) && (i < 5 || has_below) && (j > 0 || has_left) && (j < 5 || has_right);
          return is_inside ? load<SIMD_WIDTH>(x + (corner + i * row_stride + j * pixel_stride)) : Floats();
        };
        transform_tile<Bt>(read, write);
      }
    });
  }

  // Computes M = V U, and transforms it back into y.
  __attribute__((flatten, noinline)) void write_outputs(const PointMatrices<Width>& u) const {
    const Index panel_rows = v.rows;
    for (int point = 0; point < POINTS; ++point) {
      for (int output = 0; output < arguments.outputs; output += Width) {
        for (int tile = 0; tile < padded_tiles; tile += ROWS) {
          const auto inputs = [first = v.at(point, tile, 0), panel_rows](int row, int base, int k) {
            const int within_panel = base & (INPUT_PANEL - 1);
            const float* columns = first + (base - within_panel) * panel_rows + within_panel;
            return columns[row * INPUT_PANEL + k];
          };
          multiply<ROWS, Width>(inputs, u.at(point, 0, output), arguments.inputs, m.at(point, tile, output),
                                /*accumulate=*/false);
        }
      }
    }

    SCALAR* y = static_cast<SCALAR*>(arguments.y);
    const Index pixel_stride = arguments.outputs;
    const Index row_stride = pixel_stride * arguments.width;
    for_each_tile([&](const Tile tile) {
      if (!tile.exists) return;
      for (int output = 0; output < arguments.outputs; output += SIMD_WIDTH) {
        SCALAR* corner = y + tile.pixel * pixel_stride + output;
        const auto write = [=](int i, int j, Floats value) {
          store(corner + i * row_stride + j * pixel_stride, value);
        };
        transform_tile<At>(m.reader(tile.number, output), write);
      }
    });
  }

  // Transforms the partner into M. The gradient of U is then V transposed, times M.
  __attribute__((flatten, noinline)) void add_gradient(const PointMatrices<Width>& du, bool accumulate) const {
    const SCALAR* partner = static_cast<const SCALAR*>(arguments.partner);
    const Index pixel_stride = arguments.outputs;
    const Index row_stride = pixel_stride * arguments.width;
    for_each_tile([&](const Tile tile) {
      for (int output = 0; output < arguments.outputs; output += SIMD_WIDTH) {
        const Index corner = tile.pixel * pixel_stride + output;
        const auto read = [&](int i, int j) {
          return tile.exists ? load<SIMD_WIDTH>(partner + corner + i * row_stride + j * pixel_stride) : Floats();
        };
        transform_tile<A>(read, m.writer(tile.number, output));
      }
    });

    for (int point = 0; point < POINTS; ++point) {
      for (int output = 0; output < arguments.outputs; output += Width) {
        for (int input = 0; input < arguments.inputs; input += ROWS) {
          const auto transposed_inputs = [first = v.at(point, 0, input)](int row, int base, int k) {
            const float* tiles = first + base * INPUT_PANEL;
            return tiles[k * INPUT_PANEL + row];
          };
          multiply<ROWS, Width>(transposed_inputs, m.at(point, 0, output), padded_tiles, du.at(point, input, output),
                                accumulate);
        }
      }
    }
  }
};

// The offset of one tap in a tensor [3, 3, inputs, outputs].
inline Index tap_offset(const WinogradArguments& arguments, int i, int j, Index input, int output) {
  return (Index(3 * i + j) * arguments.inputs + input) * arguments.outputs + output;
}

// Fills U.
template <int Width>
void transform_weight(const WinogradArguments& arguments, const Target& target, const PointMatrices<Width>& u) {
  const SCALAR* weight = static_cast<const SCALAR*>(arguments.weight);
  parallel_for(target, arguments.inputs, [&](Index input) __attribute__((flatten)) {
    for (int output = 0; output < arguments.outputs; output += SIMD_WIDTH) {
      const auto read = [&](int i, int j) {
        return load<SIMD_WIDTH>(weight + tap_offset(arguments, i, j, input, output));
      };
      transform_tile<G>(read, u.writer(input, output));
    }
  });
}

// Adds up the threads' gradients of U, and transforms the total back into dweight.
template <int Width>
void write_weight_gradient(const WinogradArguments& arguments, const Target& target,
                           const std::vector<PointMatrices<Width>>& gradients) {
  SCALAR* dweight = static_cast<SCALAR*>(arguments.dweight);
  parallel_for(target, arguments.inputs, [&](Index input) __attribute__((flatten)) {
    for (int output = 0; output < arguments.outputs; output += SIMD_WIDTH) {
      const auto read = [&](int i, int j) {
        Floats sum;
        for (const PointMatrices<Width>& du : gradients) sum += load<SIMD_WIDTH>(du.at(6 * i + j, input, output));
        return sum;
      };
      const auto write = [&](int i, int j, Floats value) {
        store(dweight + tap_offset(arguments, i, j, input, output), value);
      };
      transform_tile<Gt>(read, write);
    }
  });
}

// How many tiles a block holds. It must use each element of U often enough to pay for fetching it, so blocks grow with
// the channels, but every thread should get one.
inline int tiles_per_block(const WinogradArguments& arguments, Index tiles, int threads) {
  const int channels = std::min(arguments.inputs, arguments.outputs);
  const int preferred = std::clamp(channels / 4 / DEPTH_STEP * DEPTH_STEP, 32, 128);
  const Index per_thread = ceil_div(tiles, DEPTH_STEP * threads) * DEPTH_STEP;
  return std::min<Index>(per_thread, preferred);
}

template <int Width>
void convolve_in_panels(const WinogradArguments& arguments, const Target& target) {
  const Index tiles = arguments.batch * (arguments.height / 4) * (arguments.width / 4);
  const int block_size = tiles_per_block(arguments, tiles, target.threads);
  const Index blocks = ceil_div(tiles, block_size);
  const int workers = std::min<Index>(target.threads, blocks);

  // All memory is taken here, so that no thread can fail. A matrix that is not needed gets no rows.
  const PointMatrices<Width> u(arguments.y ? arguments.inputs : 0, arguments.outputs);
  std::vector<Block<Width>> scratch;
  std::vector<PointMatrices<Width>> gradients;
  for (int worker = 0; worker < workers; ++worker) {
    scratch.push_back(Block<Width>(arguments, block_size));
    gradients.emplace_back(arguments.dweight ? arguments.inputs : 0, arguments.outputs);
  }

  if (arguments.y) transform_weight(arguments, target, u);
  parallel_for(target, workers, [&](Index worker) {
    Block<Width>& block = scratch[worker];
    const Index first_block = blocks * worker / workers;
    const Index end_block = blocks * (worker + 1) / workers;
    for (Index number = first_block; number < end_block; ++number) {
      const Index first_tile = number * block_size;
      block.move_to(first_tile, std::min<Index>(block_size, tiles - first_tile));
      block.transform_inputs();
      if (arguments.y) block.write_outputs(u);
      if (arguments.dweight) block.add_gradient(gradients[worker], /*accumulate=*/number > first_block);
    }
  });
  if (arguments.dweight) write_weight_gradient(arguments, target, gradients);
}

// Takes the widest panels that divide the output channels. Only AVX-512 has the registers for more than 16 columns.
inline void convolve(const WinogradArguments& arguments, const Target& target) {
#ifdef __AVX512F__
  if (arguments.outputs % 64 == 0) return convolve_in_panels<64>(arguments, target);
  if (arguments.outputs % 32 == 0) return convolve_in_panels<32>(arguments, target);
#endif
  convolve_in_panels<16>(arguments, target);
}

}  // namespace winograd
