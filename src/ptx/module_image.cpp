#include "ptx/module_image.h"

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

namespace streamsan::cuda {
namespace {

constexpr std::string_view kElfMagic{ELFMAG, SELFMAG};
constexpr std::string_view kPtxSection = ".nv_debug_ptx_txt";

std::string_view slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
  return offset <= bytes.size() ? bytes.substr(offset, size) : std::string_view{};
}

template <class Header>
Header header_at(std::string_view bytes, std::uint64_t offset) {
  Header header{};
  const std::string_view found = slice(bytes, offset, sizeof header);
  if (found.size() == sizeof header) std::memcpy(&header, found.data(), found.size());
  return header;
}

std::vector<Elf64_Shdr> sections_of(std::string_view elf) {
  const auto header = header_at<Elf64_Ehdr>(elf, 0);
  std::vector<Elf64_Shdr> sections;
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    sections.push_back(header_at<Elf64_Shdr>(elf, header.e_shoff + i * sizeof(Elf64_Shdr)));
  }
  return sections;
}

}  // namespace

std::string_view image_at(const void* image) {
  const auto* bytes = static_cast<const char*>(image);
  if (std::strncmp(bytes, ELFMAG, SELFMAG) != 0) return bytes;  // text, or no PTX up to a zero
  const auto header = header_at<Elf64_Ehdr>({bytes, sizeof(Elf64_Ehdr)}, 0);
  std::size_t size = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
  for (const Elf64_Shdr& section : sections_of({bytes, size})) {
    // The vendor's own types of section can have a size but no bytes.
    if (section.sh_type == SHT_PROGBITS || section.sh_type == SHT_STRTAB) {
      size = std::max(size, section.sh_offset + section.sh_size);
    }
  }
  return {bytes, size};
}

std::string ptx_of(std::string_view image) {
  if (!image.starts_with(kElfMagic)) {
    const std::string_view text = image.substr(0, image.find('\0'));
    return std::string(text.find(".entry") != std::string_view::npos ? text : "");
  }
  const std::vector<Elf64_Shdr> sections = sections_of(image);
  const std::size_t names_index = header_at<Elf64_Ehdr>(image, 0).e_shstrndx;
  if (names_index >= sections.size()) return {};
  const auto names = slice(image, sections[names_index].sh_offset, sections[names_index].sh_size);
  for (const Elf64_Shdr& section : sections) {
    if (slice(names, section.sh_name, kPtxSection.size()) != kPtxSection) continue;
    std::string text(slice(image, section.sh_offset, section.sh_size));
    std::ranges::replace(text, '\0', '\n');  // the section ends each line with a zero
    return text;
  }
  return {};
}

}  // namespace streamsan::cuda
