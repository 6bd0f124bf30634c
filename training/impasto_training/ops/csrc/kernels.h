// The kernels' arithmetic, shared by the CPU and CUDA builds. Tensors are dense NHWC.
//
// A kernel is a struct of arguments with `run<T, V>(n, y, x, c)`, which handles V consecutive channels
// of one position in `grid`. cpu.cpp calls it from nested loops, cuda.cu from one thread per call.
// native.py mirrors the structs' layout.
#pragma once

#include "lanes.h"

struct Grid {
  Index n, height, width, channels;
};

struct Activation {
  float slope, gain, clamp;  // An infinite clamp is none.
};

// y = clamp(gain * leaky_relu(x * scale[n, c] + strength * noise[n, y, x] + bias[c])).
struct BiasAct {
  Grid grid;
  Activation act;
  Index noise_stride;  // 0 when the batch shares its noise.
  const void* x;
  const float *scale, *noise, *strength, *bias;  // Each may be null.
  void* y;

  template <class T, int V>
  BODY void run(Index n, Index row, Index column, Index c) const {
    const Index pixel = row * grid.width + column;
    const Index at = (n * grid.height * grid.width + pixel) * grid.channels + c;
    Lanes<V> value, other;
    load<T, V>(x, at, value);
    if (scale) {
      load<float, V>(scale, n * grid.channels + c, other);
      EACH_WORD value[i] *= other[i];
    }
    if (bias) {
      load<float, V>(bias, c, other);
      EACH_WORD value[i] += other[i];
    }
    const float shift = noise ? *strength * noise[n * noise_stride + pixel] : 0.f;
    const float above = act.gain, below = act.gain * act.slope, limit = act.clamp;
    EACH_WORD {
      auto v = value[i] + shift;
      v *= v > 0.f ? above : below;
      v = v > limit ? limit : v;
      value[i] = v < -limit ? -limit : v;
    }
    store<T, V>(y, at, value);
  }
};

// With g = dy times the activation's slope at y: dx = g * scale, and the sums of g * x, g and g * noise.
// A row of the grid is a strip of pixels with sums of its own, so the result needs no atomics and repeats exactly.
struct BiasActBackward {
  Grid grid;
  Activation act;
  Index noise_stride, pixels, strip;
  const void *dy, *y, *x;  // y and x may be null.
  const float *scale, *noise;
  void* dx;
  float* sums;  // [n, strips, 3, channels]

  template <class T, int V>
  BODY void run(Index n, Index row, Index, Index c) const {
    Lanes<V> factor, by_x = {}, plain = {}, by_noise = {}, g, other;
    EACH_WORD factor[i] = plain[i] + 1.f;
    if (scale) load<float, V>(scale, n * grid.channels + c, factor);
    const float above = act.gain, below = act.gain * act.slope, limit = act.clamp;
    const Index end = (row + 1) * strip < pixels ? (row + 1) * strip : pixels;
    for (Index pixel = row * strip; pixel < end; ++pixel) {
      const Index at = (n * pixels + pixel) * grid.channels + c;
      load<T, V>(dy, at, g);
      if (y) {
        load<T, V>(y, at, other);
        EACH_WORD {
          const auto slope = other[i] > 0.f ? above : below;
          g[i] *= (other[i] >= limit) | (other[i] <= -limit) ? 0.f : slope;
        }
      } else {
        EACH_WORD g[i] *= above;
      }
      if (x) {
        load<T, V>(x, at, other);
        EACH_WORD by_x[i] += g[i] * other[i];
      }
      const float level = noise ? noise[n * noise_stride + pixel] : 0.f;
      EACH_WORD plain[i] += g[i], by_noise[i] += g[i] * level, g[i] *= factor[i];
      store<T, V>(dx, at, g);
    }
    const Index at = (n * grid.height + row) * 3 * grid.channels + c;
    store<float, V>(sums, at, by_x);
    store<float, V>(sums, at + grid.channels, plain);
    store<float, V>(sums, at + 2 * grid.channels, by_noise);
  }
};

// One axis of: insert up - 1 zeros after each sample, pad, correlate with the taps, keep every down-th.
struct Axis {
  int size, taps, up, down, pad;

  // Output `at` reads the samples [first, end); the first one meets tap number `tap`.
  BODY void reach(int at, int& first, int& end, int& tap) const {
    const int start = at * down - pad;
    first = samples_before(start);
    end = samples_before(start + taps);
    end = end < size ? end : size;
    tap = first * up - start;
  }

  BODY int samples_before(int position) const {
    if (position <= 0) return 0;
    return up == 1 ? position : up == 2 ? (position + 1) >> 1 : (position + up - 1) / up;
  }
};

struct Fir {
  Grid grid;
  Axis vertical, horizontal;
  float taps[64];
  const void* x;
  void* y;

  template <class T, int V>
  BODY void run(Index n, Index row, Index column, Index c) const {
    int top, bottom, tap_row, left, right, first_tap;
    vertical.reach(int(row), top, bottom, tap_row);
    horizontal.reach(int(column), left, right, first_tap);
    Lanes<V> sum = {}, value;
    for (int v = top; v < bottom; ++v, tap_row += vertical.up) {
      Index at = ((n * vertical.size + v) * horizontal.size + left) * grid.channels + c;
      int tap = tap_row * horizontal.taps + first_tap;
      for (int u = left; u < right; ++u, tap += horizontal.up, at += grid.channels) {
        load<T, V>(x, at, value);
        const float weight = taps[tap];
        EACH_WORD sum[i] += weight * value[i];
      }
    }
    store<T, V>(y, ((n * grid.height + row) * grid.width + column) * grid.channels + c, sum);
  }
};

// The networks' most frequent filter: separable, four taps, no change of rate. A column of the grid is a
// strip of outputs, along which a window of vertical sums slides: four loads for each output, not sixteen.
struct Blur {
  Grid grid;
  int height, width, out_width, strip, top, left;
  float vertical[4], horizontal[4];
  const void* x;
  void* y;

  template <class T, int V>
  BODY void run(Index n, Index row, Index column, Index c) const {
    const int first = int(column) * strip, end = first + strip < out_width ? first + strip : out_width;
    Index rows[4];
    bool inside[4];
    UNROLL for (int tap = 0; tap < 4; ++tap) {
      const Index v = row + tap - top;
      inside[tap] = v >= 0 && v < height;
      rows[tap] = (n * height + v) * width * grid.channels + c;
    }
    Lanes<V> third = {}, second = {}, last = {}, value;
    for (int out = first - 3; out < end; ++out) {
      const int u = out + 3 - left;
      Lanes<V> sum = {};
      if (u >= 0 && u < width) {
        UNROLL for (int tap = 0; tap < 4; ++tap) {
          if (!inside[tap]) continue;
          load<T, V>(x, rows[tap] + u * grid.channels, value);
          EACH_WORD sum[i] += vertical[tap] * value[i];
        }
      }
      EACH_WORD {
        value[i] = horizontal[0] * third[i] + horizontal[1] * second[i] + horizontal[2] * last[i] +
                   horizontal[3] * sum[i];
        third[i] = second[i], second[i] = last[i], last[i] = sum[i];
      }
      if (out >= first) store<T, V>(y, ((n * grid.height + row) * out_width + out) * grid.channels + c, value);
    }
  }
};

// Where and on what to run. Entry points return null or an error message.
struct Target {
  int bfloat16, threads, device;
  void* stream;
};

// Calls Launcher::launch with the first lane count that divides the channels.
template <class Launcher, int V, int... Narrower, class Kernel>
const char* dispatch(const Kernel& kernel, const Target& target) {
  if constexpr (sizeof...(Narrower) > 0) {
    if (kernel.grid.channels % V) return dispatch<Launcher, Narrower...>(kernel, target);
  }
  return target.bfloat16 ? Launcher::template launch<BFloat16, V>(kernel, target)
                         : Launcher::template launch<float, V>(kernel, target);
}

#define ENTRY_POINT(name, Kernel, ...)                                      \
  extern "C" const char* name(const Kernel* kernel, const Target* target) { \
    return dispatch<__VA_ARGS__>(*kernel, *target);                         \
  }

#define ENTRY_POINTS(...)                                      \
  ENTRY_POINT(bias_act, BiasAct, __VA_ARGS__)                  \
  ENTRY_POINT(bias_act_backward, BiasActBackward, __VA_ARGS__) \
  ENTRY_POINT(blur, Blur, __VA_ARGS__)                         \
  ENTRY_POINT(fir, Fir, __VA_ARGS__)
