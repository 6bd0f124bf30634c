// All that lies between two convolutions, in one pass over memory. fused.py states it as separate steps:
//
//   a = clamp(gain * leaky_relu(input_gain * x * scale[n, c] + strength * noise[n, pixel] + bias[c]))
//   y = a * next_scale[n, c] + residual,   rgb = matrix[n] a
#pragma once

#include "grid.h"

// A kernel is compiled for each set of features in use, since what it lacks then costs no registers.
enum Feature { STYLED = 1, BLUR_FIRST = 2, BLUR_LAST = 4, TO_RGB = 8, FROM_RGB = 16 };

// The filter [1, 3, 3, 1] / 8 along both axes, sliding with a walk: four loads for each output, not sixteen.
template <int V>
struct Blur {
  const Plane plane;
  const int lead;
  int starts[4];
  float weights[4];
  Lanes<V> history[3];

  BODY Blur(const Plane& source, int line, int pad) : plane(source), lead(3 - pad) {
    UNROLL for (int tap = 0; tap < 4; ++tap) {
      const int from = line + tap - pad, nearest = from < 0 ? 0 : from < plane.lines ? from : plane.lines - 1;
      starts[tap] = plane.pixel(nearest, 0);
      weights[tap] = from != nearest ? 0.f : tap % 3 ? 3.f / 64 : 1.f / 64;
    }
  }

  // The output at `at`, provided that the three before it were asked for.
  template <class Read>
  BODY Lanes<V> next(int at, const Read& read) {
    Lanes<V> sum;
    if (at + lead >= 0 && at + lead < plane.length) {
      UNROLL for (int tap = 0; tap < 4; ++tap) sum += weights[tap] * read(starts[tap] + (at + lead) * plane.step);
    }
    UNROLL for (int stage = 0; stage < 3; ++stage) {
      const Lanes<V> before = history[stage];
      history[stage] = sum;
      sum += before;
    }
    return sum;
  }
};

struct LayerArguments {
  Grid grid;
  Plane plane, source;  // `plane` is walked, and a blur reads `source`.
  int features, pad;
  float slope, gain, clamp, input_gain;  // An infinite clamp is none.
  Index noise_stride, matrix_stride;     // 0 when the batch shares one.
  const void* x;
  const float *bias, *scale, *noise, *strength, *next_scale;  // Each may be null.
  const void* residual;
  const float* matrix;  // [n, 3, channels]
  void* y;
  float* rgb;  // Starts at zero.
  const void* dy;
  const float* drgb;
  void* dx;
};

// What stays the same along a walk, with `gain` folded in.
template <int Features, int V>
struct LayerConstants {
  const LayerArguments& a;
  Lanes<V> scale, bias, next_scale = 1.f, matrix[3];
  const float* noise = nullptr;
  float strength = 0.f;

  BODY LayerConstants(const LayerArguments& arguments, Index n, int c) : a(arguments), scale(a.gain * a.input_gain) {
    const int channels = a.grid.channels;
    if (a.bias) bias = a.gain * load<V>(a.bias + c);
    if constexpr (Features & STYLED) {
      if (a.scale) scale = scale * load<V>(a.scale + n * channels + c);
      if (a.next_scale) next_scale = load<V>(a.next_scale + n * channels + c);
      if (a.noise) noise = a.noise + n * a.noise_stride, strength = a.strength ? a.gain * *a.strength : 0.f;
    }
    if constexpr (Features & (TO_RGB | FROM_RGB)) {
      UNROLL for (int k = 0; k < 3; ++k) matrix[k] = load<V>(a.matrix + n * a.matrix_stride + k * channels + c);
    }
  }

  BODY float level(int pixel) const { return (Features & STYLED) && noise ? noise[pixel] : 0.f; }

  BODY Lanes<V> activate(const Lanes<V>& x, float level) const {
    Lanes<V> v = x * scale + bias;
    if constexpr (Features & STYLED) v += strength * level;
    v = larger(v, a.slope * v);
    if (__builtin_expect(a.clamp < INFINITY, 0)) {
      v = if_above(v, a.clamp, a.clamp, v);
      v = if_above(-a.clamp, v, -a.clamp, v);
    }
    return v;
  }

  BODY Lanes<V> expand(const float* rgb) const { return rgb[0] * matrix[0] + rgb[1] * matrix[1] + rgb[2] * matrix[2]; }

  BODY void contract(float* rgb, const Lanes<V>& values) const {
    UNROLL for (int k = 0; k < 3; ++k) add_across_channels(rgb + k, (values * matrix[k]).template fold<1>());
  }
};

template <int Features>
struct Layer : LayerArguments {
  static constexpr int SUMS = 0;
  static constexpr bool BLURS = Features & (BLUR_FIRST | BLUR_LAST);

  template <class T, int V>
  BODY void run(Index n, int number, int c, Lanes<V>*) const {
    const Walk walk(grid, plane, number);
    const LayerConstants<Features, V> layer(*this, n, c);
    const Channels<T, V> in(Features & FROM_RGB ? nullptr : x, n, source, grid.channels, c);
    const Channels<T, V> out(y, n, plane, grid.channels, c), added(residual, n, plane, grid.channels, c);
    const Index sample = n * plane.pixels();
    const auto read = [&](int pixel) {
      if constexpr (Features & FROM_RGB) return layer.expand(static_cast<const float*>(x) + (sample + pixel) * 3);
      else if constexpr (Features & BLUR_LAST) return layer.activate(in(pixel), 0.f);
      else return in(pixel);
    };
    Blur<V> blur(source, walk.line, pad);
    const int lead = BLURS ? blur.lead : 0, line = walk.line < source.lines ? walk.line : 0;
    const int end = walk.end + lead < source.length ? walk.end + lead : source.length;
    for (int at = walk.first - 3 * BLURS; at < walk.end; ++at) {
      const int pixel = plane.pixel(walk.line, at);
      if (at + lead >= 0) in.prefetch(source, line, at + lead, end);
      Lanes<V> value = BLURS ? blur.next(at, read) : read(pixel);
      if (at < walk.first) continue;
      if constexpr (!(Features & BLUR_LAST)) value = layer.activate(value, layer.level(pixel));
      if constexpr (Features & TO_RGB) layer.contract(rgb + (sample + pixel) * 3, value);
      if constexpr (Features & STYLED) value = value * layer.next_scale;
      if (Features == 0 && added) added.prefetch(plane, walk.line, at, walk.end), value += added(pixel);
      if (out) out.set(pixel, value);
    }
  }
};

// The activation is computed again from x, unless it is given as y. With BLUR_FIRST, dx has yet to be blurred.
// The sums are the gradients of: bias; if STYLED, scale, strength and next_scale; then the matrix's three rows.
template <int Features>
struct LayerBackward : LayerArguments {
  static constexpr int MATRIX = Features & STYLED ? 4 : 1, SUMS = MATRIX + (Features & (TO_RGB | FROM_RGB) ? 3 : 0);
  static constexpr bool BLURS = Features & (BLUR_FIRST | BLUR_LAST), IS_SIMPLE = Features <= STYLED;

  template <class T, int V>
  BODY void run(Index n, int number, int c, Lanes<V>* sums) const {
    const Walk walk(grid, plane, number);
    const LayerConstants<Features, V> layer(*this, n, c);
    const Channels<T, V> in(Features & FROM_RGB ? nullptr : x, n, Features & BLUR_FIRST ? source : plane, grid.channels, c);
    const Channels<T, V> above(dy, n, Features & BLUR_LAST ? source : plane, grid.channels, c);
    const Channels<T, V> known(IS_SIMPLE ? y : nullptr, n, plane, grid.channels, c), out(dx, n, plane, grid.channels, c);
    const Index sample = n * plane.pixels();
    Blur<V> blur(source, walk.line, pad);
    for (int at = walk.first - 3 * BLURS; at < walk.end; ++at) {
      const int pixel = plane.pixel(walk.line, at);
      const Channels<T, V>& blurred = Features & BLUR_FIRST ? in : above;
      Lanes<V> input, g;
      if constexpr (BLURS) {
        if (at + blur.lead >= 0) blurred.prefetch(source, walk.line, at + blur.lead, source.length);
        (Features & BLUR_FIRST ? input : g) = blur.next(at, blurred);
        if (at < walk.first) continue;
      }
      const float* colours = (Features & FROM_RGB ? static_cast<const float*>(x) : drgb) + (sample + pixel) * 3;
      if constexpr (Features & FROM_RGB) input = layer.expand(colours);
      if (!(Features & BLUR_FIRST) && in) in.prefetch(plane, walk.line, at, walk.end), input = in(pixel);
      if (!(Features & BLUR_LAST) && above) above.prefetch(plane, walk.line, at, walk.end), g = above(pixel);
      known.prefetch(plane, walk.line, at, walk.end);

      const float level = layer.level(pixel);
      const Lanes<V> active = known ? known(pixel) : layer.activate(input, level);
      if constexpr (Features & STYLED) sums[3] += g * active, g = g * layer.next_scale;
      if constexpr (Features & TO_RGB) {
        g += layer.expand(colours);
        UNROLL for (int k = 0; k < 3; ++k) sums[MATRIX + k] += colours[k] * active;
      }
      g = if_above(active, 0.f, g, slope * g);
      if (clamp < INFINITY) g = if_above(clamp, larger(active, 0.f - active), g, 0.f);
      sums[0] += gain * g;
      if constexpr (Features & STYLED) sums[1] += gain * input_gain * g * input, sums[2] += gain * level * g;
      g = g * layer.scale;
      if constexpr (Features & FROM_RGB) {
        UNROLL for (int k = 0; k < 3; ++k) sums[MATRIX + k] += colours[k] * g;
        if (rgb) layer.contract(rgb + (sample + pixel) * 3, g);
      } else {
        out.set(pixel, g);
      }
    }
  }
};
