// The structs that Python hands to the kernels.
//
// native/arguments.py declares the same structs with ctypes. A test compiles that declaration against this file, and
// compares the name, type and offset of every field. All pictures and activations are dense, in NHWC order.
#pragma once

#include <cstdint>

using Index = int64_t;

// PyTorch's `torch_parallel_for`. It shares the range [begin, end) among PyTorch's threads, and returns 0 on success.
using RangeFunction = void (*)(Index begin, Index end, void* context);
using ParallelFor = int32_t (*)(Index begin, Index end, Index grain, RangeFunction function, void* context);

// Where a kernel runs. The first two fields are for a CPU, and the others for a GPU.
struct Target {
  ParallelFor parallel_for;
  int threads;
  int device;
  void* stream;
};

// How a kernel's work is divided. grid.h explains walks and teams.
struct Grid {
  Index batch;
  int channels;
  int walks;  // For each sample.
  int walks_per_team;
  int pixels_per_walk;
  float* sums;  // [batch, teams, Kernel::SUMS, channels], or null if the caller wants no sums.
};

// A picture, seen as parallel lines of pixels. On a CPU the lines are the rows. On a GPU they are the columns, so
// that neighbouring threads read neighbouring pixels.
struct Plane {
  int line_length;
  int lines;
  int step;       // In pixels, from one position on a line to the next.
  int line_step;  // In pixels, from one line to the next.
};

// The optional parts of a layer. A kernel is compiled for each combination in use, so that a part which a layer
// lacks costs it no registers.
enum Feature { STYLED = 1, BLUR_FIRST = 2, BLUR_LAST = 4, TO_RGB = 8, FROM_RGB = 16 };

// The arguments of the three layer kernels. A tensor that a layer lacks, or a kernel does not use, is null.
// `void` pointers are to SCALAR, except that with FROM_RGB `x` and `x_tangent` are pictures of three floats.
struct LayerArguments {
  Grid grid;
  Plane plane;   // The plane that the kernel walks.
  Plane source;  // The plane that a blur reads.
  int features;
  int pad;  // How many zeros a blur adds on each side.
  float slope;
  float gain;
  float clamp;  // Infinity for none.
  float input_gain;
  Index noise_stride;  // From one sample's noise to the next one's; 0 if the batch shares one.
  Index matrix_stride;

  // The operands, as `LayerOperands` describes them.
  const void* x;
  const float* bias;
  const float* scale;
  const float* noise;
  const float* strength;
  const float* next_scale;
  const void* residual;
  const float* matrix;

  // What the kernels write. `rgb` is described at `RgbTotals`.
  void* y;
  void* dx;
  float* rgb;

  // What the backward and tangent kernels read.
  const void* dy;
  const float* drgb;
  const void* activation;  // If this is given, the backward kernel does not compute it again from x.
  const void* x_tangent;
  const float* operand_tangents;  // [batch, kinds of sums, channels]
};

// One axis of a resampling: insert `up` - 1 zeros after each sample, put `pad` zeros in front, correlate with the
// taps, and keep every `down`-th result.
struct FirAxis {
  int taps;
  int up;
  int down;
  int pad;
  int tap_step;  // In `FirArguments::taps`, from one tap on this axis to the next.
};

constexpr int MAX_TAPS = 64;

struct FirArguments {
  Grid grid;
  Plane plane;   // Of y.
  Plane source;  // Of x.
  FirAxis along;
  FirAxis across;
  float taps[MAX_TAPS];
  const void* x;
  const void* addend;  // It may be null.
  void* y;
};

// How many zeros lie before and after the taps in `WarpArguments::table`.
constexpr int TABLE_MARGIN = 16;

struct WarpArguments {
  Grid grid;
  int size;              // The side of the picture.
  int samples;           // The side of the grid of samples.
  float taps[16];        // A zero, the filter's twelve taps, and three zeros.
  const float* table;    // `taps` again, in device memory, where a GPU can index them quickly.
  const float* inverse;  // [batch, 3, 3], from output to input pixels.
  const float* x;
  float* y;
};

// y is x convolved with the weight, with a padding of one, and dweight is the gradient of sum(y * partner).
// Either result may be null. Height and width are multiples of 4, and both channel counts are multiples of 16.
struct WinogradArguments {
  Index batch;
  int height;
  int width;
  int inputs;
  int outputs;
  const void* x;
  const void* weight;  // [3, 3, inputs, outputs], like dweight.
  const void* partner;
  void* y;
  void* dweight;
};
