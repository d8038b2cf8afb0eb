// Element types, vectors and indices, and ways to load and store them.

//: int64
using int64 = long long;

//: bfloat16
struct bfloat16 {
  unsigned short bits;
};
// The packed conversion runs on a faster unit than the single one, and leaves a float as it is.
inline __device__ unsigned two_bfloat16(float low, float high) {
#if __CUDA_ARCH__ >= 800
  unsigned bits;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
#else
  const auto one = [](float x) {
    const unsigned bits = __float_as_uint(x);
    return x != x ? 0x7fffU : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
  };
  return one(low) | (one(high) << 16);
#endif
}
inline __device__ float round_bfloat16(float x) { return __uint_as_float(two_bfloat16(0, x)); }
inline __device__ float widen(bfloat16 x) { return __uint_as_float(unsigned(x.bits) << 16); }
inline __device__ void narrow(bfloat16& to, float x) { to.bits = __float_as_uint(x) >> 16; }

//: half
struct half {
  unsigned short bits;
};
inline __device__ float widen(half x) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
}
inline __device__ void narrow(half& to, float x) {
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(to.bits) : "f"(x));
}
inline __device__ float round_half(float x) {
  half rounded;
  narrow(rounded, x);
  return widen(rounded);
}

//: Elements Coordinates
template <class T, int N>
struct Elements {
  T at[N];
};
template <class T, int N>
using Coordinates = Elements<T, N>;

//: Vector widen narrow _vector
template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Vector {
  T at[N];
};
template <class T>
__device__ T widen(T x) {
  return x;
}
template <class T>
__device__ void narrow(T& to, T x) {
  to = x;
}
template <int Bytes>
struct Words {
  using Type = Vector<unsigned, Bytes / 4>;
};
template <>
struct Words<2> {
  using Type = unsigned short;
};
template <>
struct Words<1> {
  using Type = unsigned char;
};
// As whole words, or the compiler would move the elements one by one.
template <class V>
__device__ void move(V* to, const V* from) {
  using Type = typename Words<sizeof(V)>::Type;
  *reinterpret_cast<Type*>(to) = *reinterpret_cast<const Type*>(from);
}
template <int N, class T>
__device__ Vector<T, N> load_vector(const T* from) {
  Vector<T, N> vector;
  move(&vector, reinterpret_cast<const Vector<T, N>*>(from));
  return vector;
}
template <class T, int N>
__device__ void store_vector(T* to, const Vector<T, N>& vector) {
  move(reinterpret_cast<Vector<T, N>*>(to), &vector);
}

//: bits_between store_some
template <int N, class I>
__device__ unsigned bits_between(unsigned first, I end) {
  return (1U << min(end, I(N))) - (1U << first);
}
// Each element whose bit is set.
template <class T, int N>
__device__ void store_some(T* to, const Vector<T, N>& vector, unsigned bits) {
  if (bits == (1U << N) - 1) return store_vector(to, vector);
#pragma unroll
  for (int e = 0; e < N; ++e) {
    if (bits & 1 << e) to[e] = vector.at[e];
  }
}

//: element(
// Taken from whole words, so that the compiler keeps narrow elements packed until they are used.
template <class T, int N>
__device__ auto element(const Vector<T, N>& vector, int e) {
  return widen(vector.at[e]);
}
template <int N>
__device__ bool element(const Vector<bool, N>& vector, int e) {
  return N < 4 ? vector.at[e]
               : reinterpret_cast<const unsigned*>(&vector)[e / 4] & (0xffU << e % 4 * 8);
}
template <int N>
__device__ float element(const Vector<bfloat16, N>& vector, int e) {
  if (N < 2) return widen(vector.at[e]);
  const unsigned word = reinterpret_cast<const unsigned*>(&vector)[e / 2];
  return __uint_as_float(e % 2 == 0 ? word << 16 : word & 0xffff0000);
}

//: Packed
// Floats that were rounded to 16 bits, in half of the registers.
template <class T, int N>
struct Packed {
  Vector<T, N> vector;

  __device__ void keep(const Elements<float, N>& values) {
#pragma unroll
    for (int e = 0; e < N; ++e) narrow(vector.at[e], values.at[e]);
    // Else the compiler would see through this, and keep the floats.
#pragma unroll
    for (int w = 0; w < N / 2; ++w) asm("" : "+r"(reinterpret_cast<unsigned*>(&vector)[w]));
  }
  __device__ void restore(Elements<float, N>& values) const {
#pragma unroll
    for (int e = 0; e < N; ++e) values.at[e] = element(vector, e);
  }
};

//: load_with_line
// Also fetches the rest of the cache line, which the blocks of the next rows are about to want.
template <int N, class T>
__device__ Vector<T, N> load_with_line(const T* from) {
#if __CUDA_ARCH__ >= 750
  if constexpr (sizeof(T) * N == 16) {
    Vector<unsigned, 4> words;
    asm volatile("ld.global.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.at[0]), "=r"(words.at[1]), "=r"(words.at[2]), "=r"(words.at[3])
                 : "l"(__cvta_generic_to_global(from)));
    return load_vector<N>(reinterpret_cast<const T*>(&words));
  }
#endif
  return load_vector<N>(from);
}

//: Unaligned
// A vector that starts anywhere lies in two aligned ones: those of its first and last elements.
template <class T, int N>
struct Unaligned {
  static constexpr int kBytes = sizeof(T) * N, kWords = kBytes / 4;
  Vector<unsigned, kWords> low, high;

  static __device__ Vector<unsigned, kWords> around(const T* element) {
    const char* byte = reinterpret_cast<const char*>(element);
    return load_vector<kWords>(
        reinterpret_cast<const unsigned*>(byte - ((int64)byte & (kBytes - 1))));
  }
  __device__ void load(const T* first, const T* last) {
    low = around(first);
    high = around(last);
  }
  __device__ Vector<T, N> from(const T* start) const {
    const unsigned shift = (int64)start & (kBytes - 1);
    unsigned words[2 * kWords];
#pragma unroll
    for (int w = 0; w < kWords; ++w) words[w] = low.at[w], words[kWords + w] = high.at[w];
#pragma unroll
    for (int distance = kWords / 2; distance > 0; distance /= 2) {
#pragma unroll
      for (int w = 0; w < kWords + distance; ++w)
        words[w] = shift & (4 * distance) ? words[w + distance] : words[w];
    }
    Vector<unsigned, kWords> joined;
#pragma unroll
    for (int w = 0; w < kWords; ++w)
      joined.at[w] = sizeof(T) < 4 ? __funnelshift_r(words[w], words[w + 1], 8 * shift) : words[w];
    return load_vector<N>(reinterpret_cast<const T*>(&joined));
  }
};

//: Transposer
// A block of X by Y threads has a tile of Y rows. For memory, neighbouring threads take
// neighbouring rows, R at once. For computing, each has K vectors of one row.
template <int K, int N, int X, int Y, int R>
struct Transposer {
  static constexpr int kRowsAtOnce = R;
  // The gap puts neighbouring rows in different banks.
  template <int Bytes>
  using Scratch = Vector<char, Y*(K * N * X * Bytes + 16)>;

  static __device__ unsigned row() { return (threadIdx.y * X + threadIdx.x) % (Y / R) * R; }
  static __device__ unsigned column(int n) {
    return (threadIdx.y * X + threadIdx.x) / (Y / R) + n * X * R;
  }
  template <class T>
  static __device__ T* at(void* scratch, unsigned row, unsigned column) {
    return static_cast<T*>(scratch) + row * (K * N * X + 16 / sizeof(T)) + column;
  }

  template <class T>
  static __device__ void to_rows(Vector<T, N> (&own)[K], void* scratch) {
    __syncthreads();
#pragma unroll
    for (int n = 0; n < K * N; ++n)
      *at<T>(scratch, row() + n % R, column(n / R)) = own[n / N].at[n % N];
    __syncthreads();
#pragma unroll
    for (int k = 0; k < K; ++k)
      own[k] = load_vector<N>(at<T>(scratch, threadIdx.y, (k * X + threadIdx.x) * N));
  }
  template <class T>
  static __device__ void from_rows(Vector<T, N> (&own)[K], void* scratch) {
    __syncthreads();
#pragma unroll
    for (int k = 0; k < K; ++k)
      store_vector(at<T>(scratch, threadIdx.y, (k * X + threadIdx.x) * N), own[k]);
    __syncthreads();
#pragma unroll
    for (int n = 0; n < K * N; ++n)
      own[n / N].at[n % N] = *at<T>(scratch, row() + n % R, column(n / R));
  }
};

//: Batch word_as
template <int Places, int Parameters>
struct Batch {
  int64 first_blocks[Places];
  int64 words[Places][Parameters];

  __device__ unsigned place() const {
    unsigned found = 0;
#pragma unroll
    for (int jump = Places / 2; jump > 0; jump /= 2)
      found += blockIdx.x >= unsigned(first_blocks[found + jump]) ? jump : 0;
    return found;
  }
};
template <class T>
__device__ T word_as(int64 word) {
  return *reinterpret_cast<T*>(&word);
}

//: clamped
// An index that is below zero has wrapped around.
template <class I>
__device__ I clamped(I index, I highest) {
  return index >> (8 * sizeof(I) - 1) ? 0 : min(index, highest);
}

//: checked
extern "C" __device__ void __assertfail(const char*, const char*, unsigned, const char*, size_t);
inline __device__ int64 checked(int64 index, int64 extent) {
  if (index >= 0 && index < extent) return index;
  __assertfail("an index is out of range", "a fused kernel", 0, "streamsan", 1);
  return 0;
}
