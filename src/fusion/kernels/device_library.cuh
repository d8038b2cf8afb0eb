// What generated kernels call. It includes nothing, since parsing headers would take most of the
// compile time. A kernel gets only the parts that it names, each of which starts at a "//:" line.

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

//: Philox
// Philox 4x32-10, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3". An element
// gets the number that it would in eager's dropout: there, each of `threads` threads has a sequence
// of its own, and takes turns of AtOnce elements.
template <class I, int AtOnce>
struct Philox {
  unsigned long long seed, offset;
  I threads;

  // In a CUDA graph, the first two are addresses, which each replay has new values at.
  __device__ Philox(int64 given_seed, int64 given_offset, int64 in_graph, int64 given_threads)
      : seed(in_graph < 0 ? given_seed : *(const int64*)given_seed),
        offset(in_graph < 0 ? given_offset : *(const int64*)given_offset + in_graph),
        threads(given_threads) {}

  // For the four elements from `index`, a multiple of four.
  __device__ void four(float* numbers, I index) const {
    const I turn = index / AtOnce / threads;
    const unsigned long long counter = offset / 4 + turn * (AtOnce / 4) + index % AtOnce / 4;
    unsigned bits[4] = {unsigned(counter), unsigned(counter >> 32),
                        unsigned(index / AtOnce - turn * threads), 0};
#pragma unroll
    for (unsigned round = 0; round < 10; ++round) {
      const unsigned long long even = 0xD2511F53ULL * bits[0], odd = 0xCD9E8D57ULL * bits[2];
      bits[0] = unsigned(odd >> 32) ^ bits[1] ^ (unsigned(seed) + round * 0x9E3779B9U);
      bits[1] = unsigned(odd);
      bits[2] = unsigned(even >> 32) ^ bits[3] ^ (unsigned(seed >> 32) + round * 0xBB67AE85U);
      bits[3] = unsigned(even);
    }
#pragma unroll
    for (int n = 0; n < 4; ++n) numbers[n] = fma(float(bits[n]), 0x1p-32f, 0x1p-33f);
  }
  __device__ float one(I index) const {
    float numbers[4];
    four(numbers, index & ~I(3));
    return index & 2 ? (index & 1 ? numbers[3] : numbers[2])
                     : (index & 1 ? numbers[1] : numbers[0]);
  }
};

//: plus times
// Unlike the operators, these are never contracted into a multiply-add, and integers wrap.
inline __device__ float plus(float a, float b) { return __fadd_rn(a, b); }
inline __device__ double plus(double a, double b) { return __dadd_rn(a, b); }
inline __device__ float times(float a, float b) { return __fmul_rn(a, b); }
inline __device__ double times(double a, double b) { return __dmul_rn(a, b); }
template <class T>
__device__ T plus(T a, T b) {
  return T((unsigned long long)a + (unsigned long long)b);
}
template <class T>
__device__ T times(T a, T b) {
  return T((unsigned long long)a * (unsigned long long)b);
}

//: maximum minimum
// These hand a NaN on.
template <class T>
__device__ T maximum(T a, T b) {
  return a != a ? a : b != b ? b : T(max(a, b));
}
template <class T>
__device__ T minimum(T a, T b) {
  return a != a ? a : b != b ? b : T(min(a, b));
}
#if __CUDA_ARCH__ >= 800
inline __device__ float maximum(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
inline __device__ float minimum(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#endif

//: modulo
template <class T>
__device__ T modulo(T a, T b) {
  return a % b;
}
inline __device__ float modulo(float a, float b) { return fmod(a, b); }
inline __device__ double modulo(double a, double b) { return fmod(a, b); }

//: remainder_of
template <class T>
__device__ T remainder_of(T a, T b) {
  const T rest = modulo(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

//: floor_divide
template <class T>
__device__ T floor_divide(T a, T b) {
  if (b == -1) return times(a, b);
  return (a < 0) != (b < 0) && a % b != 0 ? a / b - 1 : a / b;
}

//: sigmoid
template <class T>
__device__ T sigmoid(T x) {
  return 1 / (1 + exp(-x));
}

//: relu6
template <class T>
__device__ T relu6(T x) {
  return minimum(maximum(x, T(0)), T(6));
}

//: gelu_erf gelu_erf_slope
template <class T>
__device__ T gelu_erf(T x) {
  return times(x * T(0.5), 1 + erf(x * T(0.70710678118654752440)));
}
template <class T>
__device__ T gelu_erf_slope(T x) {
  const T density = exp(T(-0.5) * x * x) * T(1.12837916709551257390 * 0.70710678118654752440 * 0.5);
  return fma(T(0.5), 1 + erf(x * T(0.70710678118654752440)), times(x, density));
}

//: gelu_tanh gelu_tanh_slope
constexpr double kGeluScale = 1.41421356237309504880 * 1.12837916709551257390 * 0.5;
template <class T>
__device__ T gelu_gate(T x) {
  return tanh(T(kGeluScale) * (x + T(0.044715) * (x * x * x)));
}
template <class T>
__device__ T gelu_tanh(T x) {
  return times(T(0.5) * x, 1 + gelu_gate(x));
}
template <class T>
__device__ T gelu_tanh_slope(T x) {
  const T gate = gelu_gate(x);
  const T inner_slope = T(kGeluScale) * (1 + 3 * T(0.044715) * (x * x));
  return T(0.5) * (1 + gate) + T(0.5) * x * (1 - gate * gate) * inner_slope;
}

//: mish_slope
template <class T>
__device__ T mish_slope(T x) {
  const T gate = tanh(log1p(exp(x)));
  return gate + x * sigmoid(x) * (1 - gate * gate);
}

//: Sum
// An accumulator takes its thread's nth element, and then merges with those of other threads. n is
// zero unless it is known when compiling.
template <class T>
struct Sum {
  T value = 0;
  __device__ void take(T x, unsigned) { value = plus(value, x); }
  __device__ void merge(Sum other) { take(other.value, 0); }
};

//: Max Min highest
template <class T>
__device__ T highest() {
  return T(0.5) != 0 ? T(__int_as_float(0x7f800000)) : T(~0ULL >> (65 - 8 * sizeof(T)));
}
template <class T>
struct Max {
  T value = -highest<T>() - 1;
  __device__ void take(T x, unsigned) { value = maximum(value, x); }
  __device__ void merge(Max other) { take(other.value, 0); }
};
template <class T>
struct Min {
  T value = highest<T>();
  __device__ void take(T x, unsigned) { value = minimum(value, x); }
  __device__ void merge(Min other) { take(other.value, 0); }
};

//: quick_exp
// Its relative error grows only as its result shrinks.
inline __device__ float quick_exp(float x) {
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.44269504088896340736f));
  return x;
}
inline __device__ double quick_exp(double x) { return exp(x); }

//: SoftmaxSums
// The largest element, and the sum of the exponentials of all less that one.
template <class T>
struct SoftmaxSums {
  T value = -highest<T>(), sum = 0;
  __device__ void take(T x, unsigned) { merge({x, 1}); }
  __device__ void merge(SoftmaxSums other) {
    // fmax drops the NaN that two infinities give.
    const T scale = quick_exp(fmax(-abs(plus(other.value, -value)), -highest<T>()));
    const bool rises = other.value > value;
    sum = fma(rises ? sum : other.sum, scale, rises ? other.sum : sum);
    value = maximum(value, other.value);
  }
};

//: Moments
// Welford's running mean and squared deviations, which neither cancel nor overflow early.
inline __device__ float inverse(float count) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(count));
  return count;
}
inline __device__ double inverse(double count) { return 1 / count; }
template <class T>
struct Moments {
  T count = 0, mean = 0, squares = 0;
  __device__ void take(T x, unsigned n) {
    const T step = plus(x, -mean);
    count = n != 0 ? n : count + 1;
    mean += step * (n != 0 ? 1 / T(n) : inverse(count));
    squares += step * plus(x, -mean);
  }
  __device__ void merge(Moments other) {
    const T step = other.mean - mean;
    const T share = count == 0 ? 1 : other.count * inverse(count + other.count);
    mean += step * share;
    squares += other.squares + step * (step * (count * share));
    count += other.count;
  }
};

//: pack(
// Several accumulators as one.
template <class A, class B>
struct Pair {
  A first;
  B rest;
  __device__ void merge(Pair other) { first.merge(other.first), rest.merge(other.rest); }
};
template <class A>
__device__ A pack(A only) {
  return only;
}
template <class A, class B, class... Others>
__device__ auto pack(A first, B second, Others... others) {
  const auto rest = pack(second, others...);
  return Pair<A, decltype(pack(second, others...))>{first, rest};
}
template <class A>
__device__ void unpack(A packed, A& only) {
  only = packed;
}
template <class A, class B, class... Others>
__device__ void unpack(Pair<A, B> packed, A& first, Others&... others) {
  first = packed.first;
  unpack(packed.rest, others...);
}

//: across_rows
inline __device__ void* column_scratch() {
  __shared__ Vector<char, 512 * 32> memory;
  return &memory;
}
// Merges each column into the threads of the block's first row, 32 bytes of each thread at a time.
template <class A, int N, int K>
__device__ void across_rows(Elements<A, N> (&own)[K]) {
  constexpr int kAtOnce = 32 / sizeof(A);
  A* slots = static_cast<A*>(column_scratch()) + threadIdx.y * blockDim.x + threadIdx.x;
#pragma unroll
  for (int n = 0; n < K * N; n += kAtOnce) {
    __syncthreads();
#pragma unroll 1
    for (unsigned apart = 1U << (32 - __clz(blockDim.y - 1)) >> 1; apart > 0; apart /= 2) {
#pragma unroll
      for (int m = n; m < n + kAtOnce && m < K * N; ++m) {
        if (threadIdx.y - apart < apart) slots[(m - n) * 512] = own[m / N].at[m % N];
      }
      __syncthreads();
#pragma unroll
      for (int m = n; m < n + kAtOnce && m < K * N; ++m) {
        if (threadIdx.y < apart && threadIdx.y + apart < blockDim.y)
          own[m / N].at[m % N].merge(slots[(m - n) * 512 + apart * blockDim.x]);
      }
    }
  }
}

//: across_lanes
// Each group of `lanes` lanes, a power of two, merges in a fixed order.
template <class A>
__device__ A across_lanes(A own, unsigned lanes) {
#pragma unroll 1
  for (unsigned distance = lanes / 2; distance > 0; distance /= 2) {
    A other = own;
#pragma unroll
    for (int word = 0; word < sizeof(A) / 4; ++word) {
      unsigned& bits = reinterpret_cast<unsigned*>(&other)[word];
      bits = __shfl_xor_sync(~0U, bits, distance);
    }
    own.merge(other);
  }
  return own;
}

//: across_block
// The threads along x share a row. Each call has a `Call` of its own, and so its own shared memory.
// Within warps and then between them, as a loop, which halves the code to compile.
template <int Call, class A>
__device__ A across_block(A own) {
  __shared__ Vector<unsigned long long, (32 * sizeof(A)) / 8> memory;
#pragma unroll 1
  for (unsigned lanes = min(blockDim.x, 32U), warps = blockDim.x / 32;; warps = 0) {
    own = across_lanes(own, lanes);
    if (warps <= 1) return own;
    A* parts = reinterpret_cast<A*>(&memory) + threadIdx.y * warps;
    if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = own;
    __syncthreads();
    lanes = 2U << (31 - __clz(warps - 1));
    const unsigned part = threadIdx.x & (lanes - 1);
    own = part < warps ? parts[part] : A();
  }
}

//: across_cluster open_mailboxes
// Each block sends its result to all of its cluster, where a barrier counts the bytes that arrive.
// That needs no fence, and no block has to stay until the others have read.
inline __device__ unsigned shared_address(const void* pointer) {
  return unsigned(__cvta_generic_to_shared(pointer));
}
template <int Calls>
__device__ const int64* open_mailboxes() {
  __shared__ int64 barriers[Calls];
  for (int call = 0; call < Calls && threadIdx.x + threadIdx.y == 0; ++call) {
    asm volatile(
        "mbarrier.init.shared::cta.b64 [%0], 1; fence.mbarrier_init.release.cluster;" ::"r"(
            shared_address(barriers + call))
        : "memory");
  }
  __syncwarp();
  asm volatile("barrier.cluster.arrive.relaxed.aligned;");
  return barriers;
}
// Calls count from one. A cluster has at most 8 blocks.
template <int Call, int Rows, class A>
__device__ A across_cluster(A own, const int64* mailboxes) {
  __shared__ Vector<unsigned long long, Rows * sizeof(A)> memory;
  own = across_block<Call>(own);
  unsigned blocks, rank;
  asm("mov.u32 %0, %%cluster_nctarank; mov.u32 %1, %%cluster_ctarank;" : "=r"(blocks), "=r"(rank));
  const A* parts = reinterpret_cast<A*>(&memory) + threadIdx.y * 8;
  const unsigned barrier = shared_address(mailboxes + Call - 1);
  if (Call == 1) asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
  if (threadIdx.x == 0 && threadIdx.y == 0) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier),
                 "r"(blocks * blockDim.y * unsigned(sizeof(A)))
                 : "memory");
  }
  if (threadIdx.x < blocks) {
    unsigned to = shared_address(parts + rank), counter = barrier;
    asm("mapa.shared::cluster.u32 %0, %0, %2; mapa.shared::cluster.u32 %1, %1, %2;"
        : "+r"(to), "+r"(counter)
        : "r"(threadIdx.x));
#pragma unroll
    for (int word = 0; word < sizeof(A) / 4; ++word) {
      asm volatile(
          "st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], %1, [%2];" ::"r"(
              to + 4 * word),
          "r"(reinterpret_cast<unsigned*>(&own)[word]), "r"(counter)
          : "memory");
    }
  }
  for (unsigned is_full = 0; is_full == 0;) {
    asm volatile(
        "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, "
        "p; }"
        : "=r"(is_full)
        : "r"(barrier)
        : "memory");
  }
  return across_lanes(parts[threadIdx.x & (blocks - 1)], blocks);
}
