#pragma once

// Which installed package a file is part of, from the records that pip leaves. It asks Python
// nothing, since stacks are read without the GIL.

#include <string>
#include <vector>

namespace streamsan {

// The folders that packages may be installed in and that hold the file, each with a final slash.
std::vector<std::string> install_folders_of(const std::string& file);

// Code that a package generates lies in the folder for temporary files, under the dotted name of
// its module. Returns that file's name, or nothing for any other file.
std::string generated_module_of(const std::string& file);

// Of the package that installed `folder`'s file or subfolder `entry`. Empty if none did.
std::string installed_version(const std::string& folder, const std::string& entry);

}  // namespace streamsan
