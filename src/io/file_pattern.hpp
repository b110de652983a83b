#pragma once

#include <glob.h>
#include <unistd.h>

#include <memory>
#include <string>
#include <vector>

namespace krylith::io {

/// Whether a name has the shell's wildcards, and is not itself the name of a file.
inline bool is_pattern(const std::string& name) {
    return name.find_first_of("*?[") != std::string::npos && access(name.c_str(), F_OK) != 0;
}

/// The files that match a pattern, sorted; any other name stands for itself.
inline std::vector<std::string> files_named(const std::string& name) {
    if (!is_pattern(name)) return {name};
    glob_t found{};
    const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
    if (glob(name.c_str(), 0, nullptr, &found) != 0) return {};
    return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

}  // namespace krylith::io
