// How GPU threads divide a kernel's grid. It compiles for the host too, so a CPU can test it.
//
// A block is one team of walks, by up to eight neighbouring packs of V channels, whose accesses coalesce.
#pragma once

#include "fir.h"
#include "layer_tangent.h"
#include "warp_gpu.h"

#define WIDTHS 8, 4
using Warp = ThreadWarp;
using WarpAdjoint = ThreadWarpAdjoint;

template <int V>
struct Blocks {
  int packs, groups, teams;

  BODY explicit Blocks(const Grid& grid) : teams(grid.teams()) {
    const int all = grid.channels / V;
    packs = all % 8 == 0 ? 8 : all & -all;
    groups = all / packs;
  }

  struct Place {
    Index n;
    int team, channel;
  };

  BODY Place place(unsigned block) const {
    return {block / groups / teams, int(block / groups % teams), int(block % groups) * packs * V};
  }
};
