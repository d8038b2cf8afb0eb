#include "base/source_file.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace streamsan {
namespace {

constexpr std::size_t kMaxSourceBytes = 4 << 20;
constexpr std::size_t kMaxKeptBytes = 16 << 20;
constexpr std::size_t kMaxShownBytes = 200;
constexpr std::size_t kMaxIndentation = 200;

}  // namespace

const SourceFiles::Source* SourceFiles::load(const std::string& file) try {
  std::error_code unreadable;
  const std::uintmax_t size = std::filesystem::file_size(file, unreadable);  // of regular files
  if (unreadable || size > kMaxSourceBytes) return nullptr;
  Source source{std::filesystem::last_write_time(file, unreadable)};
  const auto known = sources_.find(file);
  if (known != sources_.end() && known->second.modified == source.modified &&
      known->second.text.size() == size) {
    return &known->second;
  }
  source.text = File::open(file).read_all(kMaxSourceBytes);
  for (std::size_t at = 0; at < source.text.size();) {
    source.line_starts.push_back(static_cast<std::uint32_t>(at));
    at = std::min(source.text.find('\n', at), source.text.size()) + 1;
  }
  if (bytes_ > kMaxKeptBytes) {
    sources_.clear();
    bytes_ = 0;
  }
  bytes_ += source.text.size();
  return &(sources_[file] = std::move(source));
} catch (const Error&) {
  return nullptr;
}

std::vector<std::string> SourceFiles::lines(const std::string& file, std::uint32_t first,
                                            std::uint32_t last) {
  const Source* source = first > 0 ? load(file) : nullptr;
  if (source == nullptr) return {};
  std::vector<std::string> texts;
  for (std::size_t i = first - 1; i < last && i < source->line_starts.size(); ++i) {
    const auto text = std::string_view(source->text)
                          .substr(source->line_starts[i], kMaxIndentation + kMaxShownBytes);
    texts.emplace_back(text.substr(0, text.find('\n')));
  }
  return texts;
}

std::string_view SourceFiles::text(const std::string& file) {
  const Source* source = load(file);
  return source != nullptr ? std::string_view(source->text) : std::string_view();
}

std::string SourceFiles::line(const std::string& file, std::uint32_t line) {
  const std::vector<std::string> texts = lines(file, line, line);
  return texts.empty() ? "" : std::string(trim(texts[0]).substr(0, kMaxShownBytes));
}

}  // namespace streamsan
