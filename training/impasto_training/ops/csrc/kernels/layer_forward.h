// The forward pass of the layer that layer.h describes.
#pragma once

#include "kernels/layer.h"

template <int Features>
struct LayerForward : LayerArguments {
  static constexpr int SUMS = 0;
  static constexpr bool BLURS = Features & (BLUR_FIRST | BLUR_LAST);

  template <class T, int V>
  INLINE void run(Index sample, int walk_number, int channel, Lanes<V>*) const {
    const Walk walk(grid, plane, walk_number);
    const LayerConstants<Features, V> layer(*this, sample, channel);
    const Channels<T, V> input(x, sample, source, grid.channels, channel);
    const Channels<T, V> output(y, sample, plane, grid.channels, channel);
    const Channels<T, V> added(residual, sample, plane, grid.channels, channel);
    const Channels<float, 3> picture(x, sample, plane, 3, 0);
    const RgbTotals rgb_totals(rgb, grid, plane, sample, channel);
    SlidingBlur<V> blur(source, walk, pad);

    // With BLUR_LAST the activation comes before the blur, so it is applied to each value that the blur reads.
    const auto read = [&](int pixel) {
      if constexpr (Features & FROM_RGB) {
        return layer.matrix.from_rgb(picture.get(pixel));
      } else if constexpr (Features & BLUR_LAST) {
        return layer.activate(input.get(pixel), 0.f);
      } else {
        return input.get(pixel);
      }
    };

    for (int at = walk.first - (BLURS ? BLUR_RUN_UP : 0); at < walk.end; ++at) {
      const bool is_run_up = BLURS && at < walk.first;
      const int pixel = pixel_at(plane, walk.line, at);
      const float noise_value = is_run_up ? 0.f : layer.noise_at(pixel);

      Lanes<V> value;
      if constexpr (BLURS) {
        blur.prefetch(input, at);
        value = blur.next(at, read);
      } else if constexpr (Features & FROM_RGB) {
        picture.prefetch_ahead(plane, walk, at);
        value = read(pixel);
      } else {
        input.prefetch_ahead(plane, walk, at);
        value = read(pixel);
      }
      if (is_run_up) continue;

      // Only the simplest layer can have a residual.
      Lanes<V> addend;
      if (Features == 0 && added) addend = added.get(plane, walk, at);

      if constexpr (!(Features & BLUR_LAST)) value = layer.activate(value, noise_value);
      if constexpr (Features & TO_RGB) rgb_totals.add(pixel, layer.matrix.to_rgb(value));
      if constexpr (Features & STYLED) value = value * layer.next_scale;
      if constexpr (Features == 0) value += addend;
      // The generator's last layer makes a picture and no y.
      if (!(Features & TO_RGB) || output) output.set(pixel, value);
    }
  }
};
