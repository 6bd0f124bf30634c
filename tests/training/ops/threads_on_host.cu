// The blocks and threads of cuda.cu, run one after another on a CPU.
#include "cuda_blocks.h"

template <int V, class Kernel>
const char* launch(const Kernel& kernel, const Target&) {
  const Grid& grid = kernel.grid;
  const BlockLayout<V> layout(grid);
  // A GPU runs its blocks in any order. Going backwards shows up one that depends on an earlier one.
  for (Index block = layout.count(grid) - 1; block >= 0; --block) {
    const BlockPlace place = layout.place(block);
    const int first_walk = place.team * grid.walks_per_team;
    const int end_walk = smaller_of(first_walk + grid.walks_per_team, grid.walks);
    const Index first_sum = (place.sample * layout.teams + place.team) * Kernel::SUMS;

    for (int pack = 0; pack < layout.packs_per_block; ++pack) {
      const int channel = place.first_channel + pack * V;
      Lanes<V> sums[Kernel::SUMS + 1];
      for (int walk = first_walk; walk < end_walk; ++walk) {
        kernel.template run<SCALAR, V>(place.sample, walk, channel, sums);
      }
      for (int kind = 0; grid.sums && kind < Kernel::SUMS; ++kind) {
        store(grid.sums + (first_sum + kind) * grid.channels + channel, sums[kind]);
      }
    }
  }
  return nullptr;
}

#include "entries.h"

// Returns where a block's first thread finds a pixel, in elements from the start of a tensor of square pictures.
extern "C" Index locate(Index batch, int side, int channels, unsigned block, int pixel) {
  const Grid grid{batch, channels, /*walks=*/side, /*walks_per_team=*/32};
  const BlockPlace place = BlockLayout<8>(grid).place(block);
  SCALAR* const tensor = reinterpret_cast<SCALAR*>(16);
  const Channels<SCALAR, 8> found(tensor, place.sample, Plane{side, side}, channels, place.first_channel);
  return found.address(pixel) - tensor;
}
