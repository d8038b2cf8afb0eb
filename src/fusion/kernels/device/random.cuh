// Random numbers.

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
