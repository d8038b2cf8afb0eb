// How threads, blocks and clusters merge their accumulators.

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
