#include "capture/stacks/packages.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace streamsan {
namespace {

bool has_installed(const std::filesystem::path& metadata, const std::string& entry) try {
  constexpr std::size_t kMaxRecordBytes = 16 << 20;
  const std::string record = "\n" + File::open(metadata / "RECORD").read_all(kMaxRecordBytes);
  return record.find("\n" + entry + (entry.ends_with(".py") ? "," : "/")) != std::string::npos;
} catch (const Error&) {
  return false;
}

}  // namespace

std::vector<std::string> install_folders_of(const std::string& file) {
  constexpr std::string_view kPackages = "-packages/";
  if (const std::size_t at = file.rfind(kPackages); at != std::string::npos)
    return {file.substr(0, at + kPackages.size())};
  // As after pip install --target.
  const char* variable = std::getenv("PYTHONPATH");
  std::istringstream path(variable != nullptr ? variable : "");
  std::vector<std::string> folders;
  for (std::string entry; std::getline(path, entry, ':');) {
    std::error_code unknown;
    std::string folder = (std::filesystem::absolute(entry, unknown) / "").lexically_normal();
    if (!folder.empty() && file.starts_with(folder)) folders.push_back(std::move(folder));
  }
  return folders;
}

std::string generated_module_of(const std::string& file) {
  const std::filesystem::path path = file;
  std::error_code unknown;
  const bool is_generated = std::ranges::count(path.stem().string(), '.') >= 2 &&
                            path.parent_path() == std::filesystem::temp_directory_path(unknown);
  return is_generated ? path.filename() : "";
}

std::string installed_version(const std::string& folder, const std::string& entry) {
  std::vector<std::filesystem::path> candidates;  // each is "name-version.dist-info"
  std::error_code unreadable;
  for (std::filesystem::directory_iterator each(folder, unreadable), end; each != end;
       each.increment(unreadable)) {
    if (each->path().extension() == ".dist-info") candidates.push_back(each->path());
  }
  // Most packages are imported by their own name, which saves reading all the other records.
  const std::string likely = lower_case(entry) + "-";
  std::ranges::partition(candidates, [&](const std::filesystem::path& each) {
    return lower_case(each.filename().string()).starts_with(likely);
  });
  for (const std::filesystem::path& each : candidates) {
    const std::string name = each.stem();
    if (has_installed(each, entry)) return name.substr(name.find('-') + 1);
  }
  return {};
}

}  // namespace streamsan
