// How blocks of GPU threads divide a kernel's grid. It compiles for the host too, so a CPU can test it.
#pragma once

#include "kernels/fir.h"
#include "kernels/layer_forward.h"
#include "kernels/layer_tangent.h"
#include "kernels/warp_gpu.h"

#define LANE_COUNTS 8, 4

using Warp = GpuWarp;
using WarpAdjoint = GpuWarpAdjoint;

// The work of one block.
struct BlockPlace {
  Index sample;
  int team;
  int first_channel;
};

// A block has a row of threads for each walk of one team. A row has up to eight threads, each with a pack of V
// channels. The packs are neighbours in memory, so their accesses coalesce.
template <int V>
struct BlockLayout {
  int packs_per_block;
  int channel_groups;  // How many blocks it takes to cover the channels.
  int teams;

  INLINE explicit BlockLayout(const Grid& grid) : teams(team_count(grid)) {
    const int packs = grid.channels / V;
    const int largest_power_of_two = packs & -packs;
    packs_per_block = smaller_of(largest_power_of_two, 8);
    channel_groups = packs / packs_per_block;
  }

  INLINE Index count(const Grid& grid) const { return grid.batch * teams * channel_groups; }

  INLINE BlockPlace place(unsigned block) const {
    BlockPlace place;
    place.sample = block / channel_groups / teams;
    place.team = block / channel_groups % teams;
    place.first_channel = int(block % channel_groups) * packs_per_block * V;
    return place;
  }
};
