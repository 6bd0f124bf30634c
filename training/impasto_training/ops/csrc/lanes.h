// V channels held as float32 in registers, with their arithmetic, loads and stores.
//
// Lanes<V> is an array of words. A word is a SIMD vector on a CPU and one float on a GPU; the same
// arithmetic compiles for both.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define BODY __host__ __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#else
#ifdef __AVX2__
#include <immintrin.h>
#endif
#define BODY inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#endif

// How many floats fill a vector register. cpu.cpp sets it.
#ifndef SIMD_WIDTH
#define SIMD_WIDTH 1
#endif

using Index = int64_t;
using float32 = float;
enum bfloat16 : uint16_t {};
enum float16 : uint16_t {};

template <class T, int Width>
struct Vector {
#ifndef __CUDACC__
  typedef T Type __attribute__((vector_size(sizeof(T) * Width)));
#endif
};

template <class T>
struct Vector<T, 1> {
  using Type = T;
};

#define EACH_WORD UNROLL for (int i = 0; i < Lanes<V>::words; ++i)

template <int V>
struct Lanes {
  static constexpr int width = V % SIMD_WIDTH == 0 ? SIMD_WIDTH : V % 4 == 0 ? 4 : 1, words = V / width;
  using Word = typename Vector<float, width>::Type;
  Word word[words];

  BODY Lanes(float value = 0.f) { EACH_WORD word[i] = value - Word{}; }

#define LANEWISE(declaration, expression)   \
  friend BODY Lanes declaration {           \
    Lanes result;                           \
    EACH_WORD result.word[i] = expression;  \
    return result;                          \
  }
  LANEWISE(operator+(const Lanes& a, const Lanes& b), a.word[i] + b.word[i])
  LANEWISE(operator-(const Lanes& a, const Lanes& b), a.word[i] - b.word[i])
  LANEWISE(operator*(const Lanes& a, const Lanes& b), a.word[i] * b.word[i])
  // a > b ? then : otherwise, so a NaN gives `otherwise`.
  LANEWISE(if_above(const Lanes& a, const Lanes& b, const Lanes& then, const Lanes& otherwise),
           a.word[i] > b.word[i] ? then.word[i] : otherwise.word[i])
#ifdef __CUDACC__
  LANEWISE(larger(const Lanes& a, const Lanes& b), fmaxf(a.word[i], b.word[i]))
#else
  LANEWISE(larger(const Lanes& a, const Lanes& b), a.word[i] > b.word[i] ? a.word[i] : b.word[i])
#endif

  BODY void operator+=(const Lanes& other) { *this = *this + other; }

  // The sum of every `To`-th lane.
  template <int To>
  BODY auto fold() const {
    Word sum = word[0];
    UNROLL for (int i = 1; i < words; ++i) sum += word[i];
    return halve<width, To>(sum);
  }

  template <int Width, int To>
  static BODY auto halve(typename Vector<float, Width>::Type sum) {
    if constexpr (Width == To) {
      return sum;
    } else {
      typename Vector<float, Width / 2>::Type halves[2];
      memcpy(halves, &sum, sizeof sum);
      return halve<Width / 2, To>(halves[0] + halves[1]);
    }
  }

  // Four floats, over and over.
  static BODY Lanes repeat(const float* four) {
    Lanes result;
    Word one;
#if SIMD_WIDTH == 16
    one = _mm512_broadcast_f32x4(_mm_loadu_ps(four));
#else
    UNROLL for (int i = 0; i < width; ++i) one[i] = four[i % 4];
#endif
    EACH_WORD result.word[i] = one;
    return result;
  }
};

#ifdef __CUDACC__

// Lets a GPU move all lanes in one instruction. native.py aligns every tensor to 16 bytes.
template <class T, int V>
struct alignas((V * sizeof(T)) % 16 == 0 ? 16 : (V * sizeof(T)) % 8 == 0 ? 8 : 4) Pack {
  uint32_t bits[V * sizeof(T) / 4];
};

template <class To, class From>
BODY To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

BODY float2 widen(uint32_t pair, float16) { return __half22float2(same_bits<__half2>(pair)); }
BODY float2 widen(uint32_t pair, bfloat16) { return {same_bits<float>(pair << 16), same_bits<float>(pair & ~0xffffu)}; }
BODY uint32_t narrow(float a, float b, float16) { return same_bits<uint32_t>(__floats2half2_rn(a, b)); }
BODY uint32_t narrow(float a, float b, bfloat16) { return same_bits<uint32_t>(__floats2bfloat162_rn(a, b)); }

template <int V, class T>
BODY Lanes<V> load(const T* source) {
  Lanes<V> values;
  if constexpr (sizeof(T) == 2 && V % 2) {
    EACH_WORD values.word[i] = widen(source[i], T{}).x;
  } else {
    const Pack<T, V> pack = *reinterpret_cast<const Pack<T, V>*>(source);
    EACH_WORD {
      if constexpr (sizeof(T) == 4) {
        values.word[i] = same_bits<float>(pack.bits[i]);
      } else {
        const float2 pair = widen(pack.bits[i / 2], T{});
        values.word[i] = i % 2 ? pair.y : pair.x;
      }
    }
  }
  return values;
}

template <int V, class T>
BODY void store(T* target, const Lanes<V>& values) {
  if constexpr (sizeof(T) == 2 && V % 2) {
    EACH_WORD target[i] = T(uint16_t(narrow(values.word[i], 0.f, T{})));
  } else {
    Pack<T, V> pack;
    EACH_WORD {
      if constexpr (sizeof(T) == 4) {
        pack.bits[i] = same_bits<uint32_t>(values.word[i]);
      } else if (i % 2) {
        pack.bits[i / 2] = narrow(values.word[i - 1], values.word[i], T{});
      }
    }
    *reinterpret_cast<Pack<T, V>*>(target) = pack;
  }
}

#else

template <class To, class From>
BODY To convert(From from) {
  if constexpr (sizeof(From) <= 4) {
    return To(from);
#if defined(__AVX512F__)
  } else if constexpr (sizeof(From) == 32 && sizeof(To) == 64 && std::is_integral_v<std::decay_t<decltype(from[0])>>) {
    return To(_mm512_cvtepu16_epi32(__m256i(from)));  // GCC 12 would take four instructions.
#endif
  } else {
    return __builtin_convertvector(from, To);
  }
}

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
BODY Lanes<V> load(const T* source) {
  constexpr int width = Lanes<V>::width;
  Lanes<V> values;
  EACH_WORD {
    typename Vector<typename Stored<T>::Type, width>::Type stored;
    memcpy(&stored, source + i * width, sizeof stored);
    if constexpr (std::is_same_v<T, bfloat16>) {
      const auto bits = convert<typename Vector<uint32_t, width>::Type>(stored) << 16;
      memcpy(&values.word[i], &bits, sizeof bits);
    } else {
      static_assert(!std::is_integral_v<typename Stored<T>::Type>, "this compiler has no float16");
      values.word[i] = convert<typename Lanes<V>::Word>(stored);
    }
  }
  return values;
}

template <int V, class T>
BODY void store(T* target, const Lanes<V>& values) {
  constexpr int width = Lanes<V>::width;
  using Narrow = typename Vector<typename Stored<T>::Type, width>::Type;
  EACH_WORD {
    const auto value = values.word[i];
    Narrow stored;
    if constexpr (!std::is_same_v<T, bfloat16>) {
      stored = convert<Narrow>(value);
#ifdef __AVX512BF16__
    } else if constexpr (width == 16) {
      stored = Narrow(_mm512_cvtneps_pbh(value));
#endif
    } else {
      typename Vector<uint32_t, width>::Type bits;
      memcpy(&bits, &value, sizeof bits);
      // Round to nearest even, but not a NaN, whose carry could turn it into a number.
      bits = value != value ? bits | 0x400000u : bits + 0x7fffu + ((bits >> 16) & 1u);
      stored = convert<Narrow>(bits >> 16);
    }
    memcpy(target + i * width, &stored, sizeof stored);
  }
}

#endif
