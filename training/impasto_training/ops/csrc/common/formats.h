// `load` and `store`, which move lanes between float32 in registers and a number format in memory.
#pragma once

#include "common/lanes.h"

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

// The build defines SCALAR as one of these three. The narrow ones are only bits, without arithmetic of their own.
using float32 = float;
enum bfloat16 : uint16_t {};
enum float16 : uint16_t {};

template <class To, class From>
INLINE To bit_cast(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

#ifdef __CUDACC__

// The largest alignment, up to 16, that divides a number of bytes.
constexpr int alignment_of(int bytes) {
  if (bytes % 16 == 0) return 16;
  return bytes % 8 == 0 ? 8 : 4;
}

// V values as they lie in memory. The alignment lets a GPU move them in one instruction, and `launch.dense` makes
// sure that every tensor has it.
template <class T, int V>
struct alignas(alignment_of(V * sizeof(T))) Pack {
  uint32_t bits[V * sizeof(T) / 4];
};

// A GPU converts 16-bit numbers in pairs. The last argument only selects the format.
INLINE float2 widen(uint32_t pair, float16) { return __half22float2(bit_cast<__half2>(pair)); }
INLINE float2 widen(uint32_t pair, bfloat16) { return {bit_cast<float>(pair << 16), bit_cast<float>(pair & ~0xffffu)}; }
INLINE uint32_t narrow(float a, float b, float16) { return bit_cast<uint32_t>(__floats2half2_rn(a, b)); }
INLINE uint32_t narrow(float a, float b, bfloat16) { return bit_cast<uint32_t>(__floats2bfloat162_rn(a, b)); }

template <int V, class T>
INLINE Lanes<V> load(const T* source) {
  Lanes<V> values;
  if constexpr (sizeof(T) == 2 && V % 2 == 1) {
    UNROLL
    for (int i = 0; i < V; ++i) values.word[i] = widen(source[i], T{}).x;
  } else {
    const Pack<T, V> pack = *reinterpret_cast<const Pack<T, V>*>(source);
    UNROLL
    for (int i = 0; i < V; ++i) {
      if constexpr (sizeof(T) == 4) {
        values.word[i] = bit_cast<float>(pack.bits[i]);
      } else {
        const float2 pair = widen(pack.bits[i / 2], T{});
        values.word[i] = i % 2 == 0 ? pair.x : pair.y;
      }
    }
  }
  return values;
}

template <int V, class T>
INLINE void store(T* target, const Lanes<V>& values) {
  if constexpr (sizeof(T) == 2 && V % 2 == 1) {
    UNROLL
    for (int i = 0; i < V; ++i) target[i] = T(uint16_t(narrow(values.word[i], 0.f, T{})));
  } else {
    Pack<T, V> pack;
    UNROLL
    for (int i = 0; i < V; ++i) {
      if constexpr (sizeof(T) == 4) {
        pack.bits[i] = bit_cast<uint32_t>(values.word[i]);
      } else if (i % 2 == 1) {
        pack.bits[i / 2] = narrow(values.word[i - 1], values.word[i], T{});
      }
    }
    *reinterpret_cast<Pack<T, V>*>(target) = pack;
  }
}

#else

// Converts a number, or each element of a vector.
template <class To, class From>
INLINE To convert(From from) {
  if constexpr (sizeof(From) <= 4) {
    return To(from);
#ifdef __AVX512F__
  } else if constexpr (std::is_same_v<From, Vector<uint16_t, 16> >) {
    return To(_mm512_cvtepu16_epi32(__m256i(from)));  // GCC 12 would take four instructions.
#endif
  } else {
    return __builtin_convertvector(from, To);
  }
}

// The compiler's type for a format's values in memory.
template <class T>
struct Stored {
  using Type = std::conditional_t<sizeof(T) == 4, float, uint16_t>;
};

#ifdef __FLT16_MAX__
template <>
struct Stored<float16> {
  using Type = _Float16;
};
#endif

template <int V, class T>
INLINE Lanes<V> load(const T* source) {
  constexpr int WIDTH = Lanes<V>::WIDTH;
  using Word = typename Lanes<V>::Word;
  Lanes<V> values;
  UNROLL
  for (int i = 0; i < Lanes<V>::WORDS; ++i) {
    Vector<typename Stored<T>::Type, WIDTH> stored;
    memcpy(&stored, source + i * WIDTH, sizeof stored);
    if constexpr (std::is_same_v<T, bfloat16>) {
      // A bfloat16 is the upper half of a float32.
      values.word[i] = bit_cast<Word>(convert<Vector<uint32_t, WIDTH> >(stored) << 16);
    } else {
      static_assert(!std::is_integral_v<typename Stored<T>::Type>, "this compiler has no float16");
      values.word[i] = convert<Word>(stored);
    }
  }
  return values;
}

template <int V, class T>
INLINE void store(T* target, const Lanes<V>& values) {
  constexpr int WIDTH = Lanes<V>::WIDTH;
  using StoredWord = Vector<typename Stored<T>::Type, WIDTH>;
  UNROLL
  for (int i = 0; i < Lanes<V>::WORDS; ++i) {
    const auto value = values.word[i];
    StoredWord stored;
    if constexpr (!std::is_same_v<T, bfloat16>) {
      stored = convert<StoredWord>(value);
#ifdef __AVX512BF16__
    } else if constexpr (WIDTH == 16) {
      stored = StoredWord(_mm512_cvtneps_pbh(value));
#endif
    } else {
      const auto bits = bit_cast<Vector<uint32_t, WIDTH> >(value);
      const auto nearest_even = bits + 0x7fffu + ((bits >> 16) & 1u);
      // A NaN is not rounded, because the carry could turn it into a number.
      const auto quiet_nan = bits | 0x400000u;
      stored = convert<StoredWord>((value != value ? quiet_nan : nearest_even) >> 16);
    }
    memcpy(target + i * WIDTH, &stored, sizeof stored);
  }
}

#endif
