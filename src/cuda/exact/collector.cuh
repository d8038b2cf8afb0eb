// Moves the bytes of some tags from the table to the host. Each warp takes one group of pages.

using namespace streamsan::cuda::access_log;

constexpr unsigned kAll = ~0U;
constexpr unsigned kWordsOfLane = kWordsOfPage / 32;

struct Writer {
  // Returns false once the collection has too many edges.
  __device__ bool reserve(unsigned edges) {
    if (edges == 0 || atomicAdd(&collection.edges, edges) + edges > kMostEdges) return false;
    next = atomicAdd(&table.ring_end, edges);
    atomicMax(&collection.inverse_first, ~next);
    atomicMax(&collection.end, next + edges);
    return has_written = true;
  }
  __device__ void write(Word edge) { results.ring[next++ % kRingEdges] = edge; }

  Table& table;
  Results& results;
  Collection& collection;
  Word next = 0;
  bool has_written = false;
};

// `carry` is whether a range runs on into the page. Returns whether one runs on out of it.
__device__ bool collect_page(Writer& writer, Word* page, Word key, bool carry, bool has_next) {
  const unsigned lane = threadIdx.x % 32;
  Word bits[kWordsOfLane];
  Word changes[kWordsOfLane];
  for (unsigned i = 0; i < kWordsOfLane; ++i) bits[i] = page[lane * kWordsOfLane + i];
  const unsigned tops = __ballot_sync(kAll, bits[kWordsOfLane - 1] >> 63);
  const bool closes = lane == 31 && tops >> 31 != 0 && !has_next;
  Word before = (tops << 1 | carry) >> lane & 1;
  unsigned edges = closes;
  for (unsigned i = 0; i < kWordsOfLane; ++i) {
    if (bits[i] != 0) page[lane * kWordsOfLane + i] = 0;
    changes[i] = bits[i] ^ (bits[i] << 1 | before);
    before = bits[i] >> 63;
    edges += __popcll(changes[i]);
  }
  if (writer.reserve(edges)) {
    for (unsigned i = 0; i < kWordsOfLane; ++i) {
      for (Word left = changes[i]; left != 0; left &= left - 1) {
        const unsigned bit = __ffsll(left) - 1;
        writer.write(key + 2 * ((lane * kWordsOfLane + i) * 64 + bit) + (~bits[i] >> bit & 1));
      }
    }
    if (closes) writer.write(key + (2 << kPageBits) + 1);
  }
  return has_next && tops >> 31 != 0;
}

__device__ void collect_group(Writer& writer, unsigned group, unsigned first_tag, unsigned tags) {
  const unsigned first = group * kPagesOfGroup;
  Word& own = writer.table.keys[first + threadIdx.x % 32];
  const Word key = __ldcg(&own);
  const bool is_wanted = key != 0 && static_cast<unsigned>(key >> kTagShift) - first_tag < tags;
  const unsigned joined =
      __ballot_sync(kAll, __shfl_down_sync(kAll, key, 1) == key + (2 << kPageBits));
  bool carry = false;
  for (unsigned left = __ballot_sync(kAll, is_wanted); left != 0; left &= left - 1) {
    const unsigned slot = __ffs(left) - 1;
    carry = collect_page(writer, writer.table.pages[first + slot], __shfl_sync(kAll, key, slot),
                         carry, joined >> slot & 1);
  }
  if (!__any_sync(kAll, is_wanted)) return;
  // Another stream's kernel may take a page as soon as its key is gone.
  __threadfence();
  __syncwarp();
  if (is_wanted) __stcg(&own, 0);
}

extern "C" __global__ void streamsan_collect(Table* table, Results* results, unsigned first_tag,
                                             unsigned tags, Word serial) {
  Collection& collection = table->collections[first_tag];
  Writer writer{*table, *results, collection};
  const unsigned thread = blockIdx.x * kCollectorThreads + threadIdx.x;
  collect_group(writer, thread / 32, first_tag, tags);
  if (thread < tags && table->has_overflowed[first_tag + thread] != 0) {
    table->has_overflowed[first_tag + thread] = 0;
    if (writer.reserve(1)) writer.write(Word{first_tag + thread} << kTagShift);
  }
  if (writer.has_written) __threadfence_system();
  __syncthreads();
  if (threadIdx.x != 0 || atomicAdd(&collection.serial, 1) + 1 < kCollectorBlocks) return;
  volatile Collection& done = results->collections[first_tag];
  done.inverse_first = atomicExch(&collection.inverse_first, 0);
  done.end = atomicExch(&collection.end, 0);
  done.edges = atomicExch(&collection.edges, 0);
  collection.serial = 0;
  __threadfence_system();
  done.serial = serial;
}
