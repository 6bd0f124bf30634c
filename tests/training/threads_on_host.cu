// The CUDA launcher's blocks and threads, run one after another on a CPU.
#include "threads.h"

template <int V, class Kernel>
const char* launch(const Kernel& kernel, const Target&) {
  const Grid& grid = kernel.grid;
  const Blocks<V> blocks(grid);
  for (Index block = grid.n * blocks.teams * blocks.groups - 1; block >= 0; --block) {
    const auto [n, team, channel] = blocks.place(block);
    for (int c = channel; c < channel + blocks.packs * V; c += V) {
      Lanes<V> sums[Kernel::SUMS + 1];
      for (int walk = team * grid.team; walk < (team + 1) * grid.team && walk < grid.walks; ++walk)
        kernel.template run<SCALAR, V>(n, walk, c, sums);
      for (int k = 0; grid.sums && k < Kernel::SUMS; ++k)
        store(grid.sums + ((n * blocks.teams + team) * Kernel::SUMS + k) * grid.channels + c, sums[k]);
    }
  }
  return nullptr;
}

#include "entries.h"

// Where a block's first thread finds a pixel, in elements from the tensor's start.
extern "C" Index locate(Index n, int side, int channels, unsigned block, int pixel) {
  const auto place = Blocks<8>(Grid{n, side, 32, channels}).place(block);
  const Channels<SCALAR, 8> found(reinterpret_cast<void*>(16), place.n, Plane{side, side}, channels, place.channel);
  return found.address(pixel) - reinterpret_cast<SCALAR*>(16);
}
