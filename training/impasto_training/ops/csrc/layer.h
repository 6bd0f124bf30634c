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
  const int lead, last;
  int starts[4];
  float weights[4];
  Lanes<V> pending[3];

  BODY Blur(const Plane& source, const Walk& walk, int pad)
      : plane(source), lead(3 - pad), last((walk.end + lead < plane.length ? walk.end + lead : plane.length) - 1) {
    UNROLL for (int tap = 0; tap < 4; ++tap) {
      const int from = walk.line + tap - pad, nearest = from < 0 ? 0 : from < plane.lines ? from : plane.lines - 1;
      starts[tap] = kept(plane.pixel(nearest, 0));
      weights[tap] = kept(from != nearest ? 0.f : tap % 3 ? 3.f / 64 : 1.f / 64);
    }
  }

  template <class T>
  BODY void prefetch(const Channels<T, V>& tensor, int at) const {
    const int wanted = at + lead + AHEAD < last ? at + lead + AHEAD : last;
    tensor.prefetch(starts[2] + (wanted > 0 ? wanted : 0) * plane.step);
  }

  // The output at `at`, provided that the three before it were asked for.
  template <class Read>
  BODY Lanes<V> next(int at, const Read& read) {
    Lanes<V> sum;
    if (at + lead >= 0 && at + lead < plane.length) {
      UNROLL for (int tap = 0; tap < 4; ++tap) sum += weights[tap] * read(starts[tap] + (at + lead) * plane.step);
    }
    const Lanes<V> result = pending[0] + sum;
    pending[0] = pending[1] + 3.f * sum, pending[1] = pending[2] + 3.f * sum, pending[2] = sum;
    return result;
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
  float* rgb;  // See Totals.
  const void* dy;
  const float* drgb;
  void* dx;
  const void* of_dx;  // The gradients of the backward pass's results; see layer_tangent.h.
  const float* of_sums;
};

// One matrix [3, V], applied to a pixel.
template <int V>
struct Colours {
  Lanes<V> rows[3];

  BODY Lanes<V> expand(const Lanes<3>& rgb) const {
    return rgb.word[0] * rows[0] + rgb.word[1] * rows[1] + rgb.word[2] * rows[2];
  }

  BODY Lanes<3> contract(const Lanes<V>& values) const {
    Lanes<3> rgb;
    UNROLL for (int k = 0; k < 3; ++k) rgb.word[k] = (values * rows[k]).template fold<1>();
    return rgb;
  }
};

// What stays the same along a walk, with `gain` folded in.
template <int Features, int V>
struct LayerConstants {
  const LayerArguments& a;
  Lanes<V> scale, bias, next_scale = 1.f;
  Colours<V> matrix;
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
      UNROLL for (int k = 0; k < 3; ++k) matrix.rows[k] = load<V>(a.matrix + n * a.matrix_stride + k * channels + c);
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

  // `values` times the activation's slope where it gave `active`, without the gain.
  BODY Lanes<V> sloped(const Lanes<V>& values, const Lanes<V>& active) const {
    const Lanes<V> v = if_above(active, 0.f, values, a.slope * values);
    if (__builtin_expect(a.clamp < INFINITY, 0)) return if_above(a.clamp, larger(active, 0.f - active), v, 0.f);
    return v;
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
    const Channels<T, V> in(x, n, source, grid.channels, c);
    const Channels<T, V> out(y, n, plane, grid.channels, c), added(residual, n, plane, grid.channels, c);
    const Channels<float, 3> picture(x, n, plane, 3, 0);
    const Totals totals(rgb, grid, plane, n, c);
    const auto read = [&](int pixel) {
      if constexpr (Features & FROM_RGB) return layer.matrix.expand(picture(pixel));
      else if constexpr (Features & BLUR_LAST) return layer.activate(in(pixel), 0.f);
      else return in(pixel);
    };
    Blur<V> blur(source, walk, pad);
    for (int at = walk.first - 3 * BLURS; at < walk.end; ++at) {
      const int pixel = plane.pixel(walk.line, at);
      const float level = BLURS && at < walk.first ? 0.f : layer.level(pixel);
      if constexpr (BLURS) blur.prefetch(in, at);
      else if constexpr (Features & FROM_RGB) picture.prefetch(plane, walk, at);
      else in.prefetch(plane, walk, at);
      Lanes<V> value = BLURS ? blur.next(at, read) : read(pixel), addend;
      if (BLURS && at < walk.first) continue;
      if (Features == 0 && added) added.prefetch(plane, walk, at), addend = added(pixel);
      if constexpr (!(Features & BLUR_LAST)) value = layer.activate(value, level);
      if constexpr (Features & TO_RGB) totals.add(pixel, layer.matrix.contract(value));
      if constexpr (Features & STYLED) value = value * layer.next_scale;
      if constexpr (Features == 0) value += addend;
      if (!(Features & TO_RGB) || out) out.set(pixel, value);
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
    const Channels<T, V> in(x, n, Features & BLUR_FIRST ? source : plane, grid.channels, c);
    const Channels<T, V> above(dy, n, Features & BLUR_LAST ? source : plane, grid.channels, c);
    const Channels<T, V> known(y, n, plane, grid.channels, c), out(dx, n, plane, grid.channels, c);
    const Channels<float, 3> picture(Features & FROM_RGB ? x : drgb, n, plane, 3, 0);
    const Totals totals(rgb, grid, plane, n, c);
    Blur<V> blur(source, walk, pad);
    for (int at = walk.first - 3 * BLURS; at < walk.end; ++at) {
      const int pixel = plane.pixel(walk.line, at);
      Lanes<V> input, g, active;
      Lanes<3> colours;
      float level = 0.f;
      // All loads come first, so that their waits overlap.
      if (!BLURS || at >= walk.first) {
        level = layer.level(pixel);
        if constexpr (Features & (FROM_RGB | TO_RGB)) picture.prefetch(plane, walk, at), colours = picture(pixel);
        if constexpr (!(Features & (BLUR_FIRST | FROM_RGB))) in.prefetch(plane, walk, at), input = in(pixel);
        if (!(Features & BLUR_LAST) && (!(Features & TO_RGB) || above)) above.prefetch(plane, walk, at), g = above(pixel);
        if (IS_SIMPLE && known) known.prefetch(plane, walk, at), active = known(pixel);
      }
      if constexpr (BLURS) {
        const Channels<T, V>& blurred = Features & BLUR_FIRST ? in : above;
        blur.prefetch(blurred, at);
        (Features & BLUR_FIRST ? input : g) = blur.next(at, blurred);
        if (at < walk.first) continue;
      }
      if constexpr (Features & FROM_RGB) input = layer.matrix.expand(colours);
      if (!(IS_SIMPLE && known)) active = layer.activate(input, level);

      if constexpr (Features & STYLED) sums[3] += g * active, g = g * layer.next_scale;
      if constexpr (Features & TO_RGB) {
        g += layer.matrix.expand(colours);
        UNROLL for (int k = 0; k < 3; ++k) sums[MATRIX + k] += colours.word[k] * active;
      }
      g = layer.sloped(g, active);
      sums[0] += gain * g;
      if constexpr (Features & STYLED) sums[1] += gain * input_gain * g * input, sums[2] += gain * level * g;
      g = g * layer.scale;
      if constexpr (Features & FROM_RGB) {
        UNROLL for (int k = 0; k < 3; ++k) sums[MATRIX + k] += colours.word[k] * g;
        if (rgb) totals.add(pixel, layer.matrix.contract(g));
      } else {
        out.set(pixel, g);
      }
    }
  }
};
