#include "capture/host_guard/import_tables.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include <atomic>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/loader_counts.h"
#include "capture/host_guard/pages.h"

namespace streamsan {
namespace {

#if defined(__aarch64__)
constexpr std::array<std::uint64_t, 2> kImportTypes{R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT};
#else
constexpr std::array<std::uint64_t, 2> kImportTypes{R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT};
#endif

using Replacements = ImportReplacer::Replacements;

struct LoadedObject {
  std::string path;  // empty for the program
  Address base = 0;
  Range read_only;  // once it is relocated
};

std::vector<LoadedObject> loaded_objects() {
  std::vector<LoadedObject> objects;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* result) {
        LoadedObject object{info->dlpi_name, info->dlpi_addr};
        for (const Elf64_Phdr& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
          if (segment.p_type != PT_GNU_RELRO) continue;
          const Address begin = object.base + segment.p_vaddr;
          const Range bytes{begin, begin + segment.p_memsz};
          object.read_only = {outer_pages(bytes).begin, inner_pages(bytes).end};
        }
        static_cast<std::vector<LoadedObject>*>(result)->push_back(std::move(object));
        return 0;
      },
      &objects);
  return objects;
}

void overwrite(const LoadedObject& object, Address slot, void* function) {
  const std::atomic_ref entry(*reinterpret_cast<void**>(slot));
  if (entry.load() == function) return;
  const bool is_read_only = object.read_only.contains(slot);
  void* page = reinterpret_cast<void*>(outer_pages({slot, slot + 1}).begin);
  if (is_read_only && mprotect(page, page_bytes(), PROT_READ | PROT_WRITE) != 0) return;
  entry.store(function);
  if (is_read_only) mprotect(page, page_bytes(), PROT_READ);
}

void replace_in(const LoadedObject& object, const Elf64_Dyn* dynamic,
                const Replacements& replacements) {
  std::map<Elf64_Sxword, Address> tags;
  for (; dynamic->d_tag != DT_NULL; ++dynamic) tags[dynamic->d_tag] = dynamic->d_un.d_val;
  // The loader has made most objects' addresses absolute.
  const auto address_of = [&](Elf64_Sxword tag) {
    return tags[tag] < object.base ? object.base + tags[tag] : tags[tag];
  };
  const auto table = [&](Elf64_Sxword tag, Elf64_Sxword size) {
    return std::span(reinterpret_cast<const Elf64_Rela*>(address_of(tag)),
                     tags[size] / sizeof(Elf64_Rela));
  };
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(address_of(DT_SYMTAB));
  const auto* names = reinterpret_cast<const char*>(address_of(DT_STRTAB));
  const auto data = table(DT_RELA, DT_RELASZ);
  for (const auto relocations :
       {table(DT_JMPREL, DT_PLTRELSZ),
        data.subspan(std::min<std::size_t>(tags[DT_RELACOUNT], data.size()))}) {
    for (const Elf64_Rela& relocation : relocations) {
      if (std::ranges::count(kImportTypes, ELF64_R_TYPE(relocation.r_info)) == 0) continue;
      const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      // An import with a value stands for the function in the whole process, in our code too.
      if (symbol.st_shndx != SHN_UNDEF || symbol.st_value != 0) continue;
      const auto replacement = replacements.find(names + symbol.st_name);
      if (replacement != replacements.end())
        overwrite(object, object.base + relocation.r_offset, replacement->second);
    }
  }
}

bool is_left_alone(std::string_view name) {
  return name.starts_with("libc.so") || name.starts_with("ld-linux") ||
         name.starts_with("linux-vdso") ||
         name.find("san.so") != std::string::npos;  // libstreamsan.so, and the sanitizers' runtimes
}

}  // namespace

void ImportReplacer::update() {
  const LoaderCounts counts = loader_counts();
  if (counts.loads == loads_seen_ || is_updating_.test_and_set()) return;
  if (std::exchange(unloads_seen_, counts.unloads) != counts.unloads) bases_seen_.clear();
  for (const LoadedObject& object : loaded_objects()) {
    const std::string name = object.path.substr(object.path.rfind('/') + 1);
    if (!bases_seen_.insert(object.base).second || is_left_alone(name)) continue;
    if (applies_to_ != nullptr && !applies_to_(name)) continue;
    // Waits if another thread is still loading the object, and keeps it from being unloaded.
    void* handle =
        dlopen(object.path.empty() ? nullptr : object.path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) continue;
    link_map* map = nullptr;
    if (dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 &&
        map->l_addr == object.base)
      replace_in(object, map->l_ld, replacements_);
    dlclose(handle);
  }
  loads_seen_ = counts.loads;
  is_updating_.clear();
}

bool overwrite_table_entry(void** entry, void* function) {
  const auto slot = reinterpret_cast<Address>(entry);
  const std::vector<LoadedObject> objects = loaded_objects();
  const auto owner = std::ranges::find_if(
      objects, [&](const LoadedObject& object) { return object.read_only.contains(slot); });
  overwrite(owner != objects.end() ? *owner : LoadedObject{}, slot, function);
  return *entry == function;
}

}  // namespace streamsan
