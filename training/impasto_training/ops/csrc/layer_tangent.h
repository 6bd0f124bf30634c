// The gradient of LayerBackward, which R1 and path length need, for layers without a blur.
//
// Let `of_dx` and `of_sums` move the operands whose gradients those results are; a prime marks such a movement. The
// gradients of dy and drgb are then y' and rgb', and those of the operands are the movements of dx and of the sums.
#pragma once

#include "layer.h"

template <int Features>
struct LayerTangent : LayerArguments {
  static constexpr int MATRIX = LayerBackward<Features>::MATRIX, KINDS = LayerBackward<Features>::SUMS;
  static constexpr int SUMS = Features ? KINDS : 0;  // Without scales or a matrix, the backward pass does not move.

  template <class T, int V>
  BODY void run(Index n, int number, int c, Lanes<V>* sums) const {
    const Walk walk(grid, plane, number);
    const LayerConstants<Features, V> layer(*this, n, c);
    const auto channels = [&](const void* tensor) { return Channels<T, V>(tensor, n, plane, grid.channels, c); };
    const auto in = channels(x), in_ = channels(of_dx), above = channels(dy), out_ = channels(y), below_ = channels(dx);
    const Channels<float, 3> picture(Features & FROM_RGB ? x : drgb, n, plane, 3, 0), picture_(of_dx, n, plane, 3, 0);
    const Totals totals(rgb, grid, plane, n, c);
    const auto movement = [&](int kind) {
      return of_sums && kind < KINDS ? load<V>(of_sums + (n * KINDS + kind) * grid.channels + c) : Lanes<V>();
    };
    const Lanes<V> bias_ = gain * movement(0), scale_ = gain * input_gain * movement(1);
    const Lanes<V> strength_ = gain * movement(2), next_scale_ = movement(3);
    const Colours<V> matrix_{{movement(MATRIX), movement(MATRIX + 1), movement(MATRIX + 2)}};
    for (int at = walk.first; at < walk.end; ++at) {
      const int pixel = plane.pixel(walk.line, at);
      const auto read = [&](const auto& tensor) { return tensor.prefetch(plane, walk, at), tensor(pixel); };
      const float level = layer.level(pixel);
      const Lanes<3> colours = Features & (FROM_RGB | TO_RGB) ? read(picture) : 0.f;
      const Lanes<3> colours_ = Features & FROM_RGB ? read(picture_) : 0.f;
      const Lanes<V> d = Features && above ? read(above) : 0.f;
      const Lanes<V> input = Features & FROM_RGB ? layer.matrix.expand(colours) : read(in);
      const Lanes<V> input_ = Features & FROM_RGB ? layer.matrix.expand(colours_) + matrix_.expand(colours) : read(in_);

      const Lanes<V> active = layer.activate(input, level), slopes = layer.sloped(1.f, active);
      Lanes<V> active_ = input_ * layer.scale + bias_;
      if constexpr (Features & STYLED) active_ += input * scale_ + strength_ * level;
      active_ = active_ * slopes;
      if (out_) out_.set(pixel, Features & STYLED ? active_ * layer.next_scale + active * next_scale_ : active_);

      if constexpr (Features & FROM_RGB) {
        const Lanes<V> g = d * slopes * layer.scale;
        UNROLL for (int k = 0; k < 3; ++k) sums[MATRIX + k] += colours_.word[k] * g;
        if (rgb) totals.add(pixel, matrix_.contract(g));
      } else if constexpr (Features & STYLED) {
        Lanes<V> g = d * layer.next_scale, g_ = d * next_scale_;
        if constexpr (Features & TO_RGB) {
          g += layer.matrix.expand(colours), g_ += matrix_.expand(colours);
          UNROLL for (int k = 0; k < 3; ++k) sums[MATRIX + k] += colours.word[k] * active_;
          if (rgb) totals.add(pixel, layer.matrix.contract(active_) + matrix_.contract(active));
        }
        g = g * slopes, g_ = g_ * slopes;
        sums[0] += gain * g_;
        sums[1] += gain * input_gain * (g * input_ + g_ * input);
        sums[2] += gain * level * g_;
        sums[3] += d * active_;
        below_.set(pixel, g * scale_ + g_ * layer.scale);
      }
    }
  }
};
